#pragma once

#include <optional>
#include <string>

namespace ballast {

// What is left out is up to the server.
struct ChatOptions {
  std::string system_prompt;
  std::optional<float> temperature;
  std::optional<int> max_tokens;
};

// A conversation with the server at `url`, one line of standard input a turn.
void chat(const std::string& url, const std::string& api_key, const ChatOptions& options);

}  // namespace ballast
