#include "app/chat.h"

#include <unistd.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "app/api_client.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/user_files.h"

namespace ballast {
namespace {

using nlohmann::json;

// A model's words must not command the terminal.
void show(std::string_view text) {
  for (size_t end = 0; !text.empty(); text.remove_prefix(end)) {
    end = std::min(text.find_first_of("\n\t"), text.size());
    std::cout << printable(text.substr(0, end));
    if (end < text.size()) std::cout << text[end++];
  }
  flush_standard_output();
}

class Conversation {
 public:
  Conversation(const ApiClient& client, const ChatOptions& options) : client_(client), options_(options) {
    const json name = client.get("/v1/models").value("/data/0/id"_json_pointer, json());
    if (!name.is_string()) fail("the server lists no model");
    model_ = name;
    clear();
  }

  const std::string& model() const { return model_; }

  void clear() {
    messages_ = json::array();
    if (!options_.system_prompt.empty()) messages_.push_back(message("system", options_.system_prompt));
  }

  // A turn that fails leaves no trace in the history.
  void say(const std::string& line) {
    json request = {{"model", model_}, {"messages", messages_}};
    request["messages"].push_back(message("user", line));
    if (options_.temperature) request["temperature"] = *options_.temperature;
    if (options_.max_tokens) request["max_tokens"] = *options_.max_tokens;

    std::string answer;
    client_.stream("/v1/chat/completions", request, [&](const json& event) {
      const json piece = event.value("/choices/0/delta/content"_json_pointer, json());
      if (!piece.is_string()) return;
      show(piece.get_ref<const std::string&>());
      answer += piece.get_ref<const std::string&>();
    });
    show("\n");
    messages_ = std::move(request["messages"]);
    messages_.push_back(message("assistant", answer));
  }

 private:
  static json message(const char* role, const std::string& content) {
    return {{"role", role}, {"content", content}};
  }

  const ApiClient& client_;
  const ChatOptions& options_;
  std::string model_;
  json messages_;
};

bool read_turn(std::string& line, bool interactive) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (interactive) show("\n> ");
  if (!std::getline(std::cin, line)) return false;
  refuse_utf16(line, "standard input");
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  if (line.ends_with('\r')) line.pop_back();
  return true;
}

}  // namespace

void chat(const std::string& url, const std::string& api_key, const ChatOptions& options) {
  const ApiClient client(url, api_key);
  Conversation conversation(client, options);
  const bool interactive = isatty(STDIN_FILENO) != 0;
  if (interactive) {
    show(fmt::format("Talking to {}. /clear starts over; /exit or Ctrl-D leaves.\n", conversation.model()));
  }
  for (std::string line; read_turn(line, interactive) && line != "/exit";) {
    try {
      if (line == "/clear") {
        conversation.clear();
      } else if (!line.empty()) {
        conversation.say(line);
      }
    } catch (const Error& error) {
      if (!interactive) throw;
      log_error("{}", error.what());
    }
  }
}

}  // namespace ballast
