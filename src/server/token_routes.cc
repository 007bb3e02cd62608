#include "server/token_routes.h"

#include <nlohmann/json.hpp>

#include "server/api_error.h"
#include "server/json_text.h"
#include "server/limits.h"
#include "server/prompts.h"
#include "server/tools.h"
#include "server/unsupported.h"
#include "text/detokenizer.h"

namespace ballast {

using nlohmann::json;

json tokenize(std::string_view body, const ServedModel& model) {
  const json object = parse_body(body);
  const Fields fields(object);
  check_model_name(fields, model);
  refuse_unsupported(Endpoint::chat, fields);
  read_tools(fields, model.text->output_format());
  const bool is_chat = fields.find("messages") != nullptr;
  const std::optional<std::string> text = is_chat ? render_chat(fields, body, model) : fields.text("prompt");
  if (!text) refuse("prompt", "or 'messages' is required");
  if (text->size() > kMaxPromptBytes)
    refuse("prompt", fmt::format("has more than {} bytes", kMaxPromptBytes));

  const std::vector<Token> tokens =
      model.text->encode(*text, fields.flag("add_special_tokens").value_or(!is_chat));
  json reply{{"count", tokens.size()}, {"max_model_len", model.max_model_len}, {"tokens", tokens}};
  if (fields.flag("return_token_strs").value_or(false)) {
    json& texts = reply["token_strs"] = json::array();
    for (const Token token : tokens) texts.push_back(model.text->vocabulary().bytes(token));
  }
  return reply;
}

json detokenize(std::string_view body, const ServedModel& model) {
  const json object = parse_body(body);
  const Fields fields(object);
  check_model_name(fields, model);
  const json* const given = fields.find("tokens");
  if (given == nullptr) refuse("tokens", "is required");
  const std::vector<Token> tokens = read_token_ids("tokens", *given, model);
  size_t bytes = 0;
  for (const Token token : tokens) bytes += model.text->vocabulary().bytes(token).size();
  if (bytes > kMaxBodyBytes) refuse("tokens", fmt::format("spell more than {} MiB", kMaxBodyBytes >> 20));
  return {{"prompt", detokenize(model.text->vocabulary(), tokens, false)}};
}

}  // namespace ballast
