#include "server/prompts.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "server/api_error.h"
#include "server/limits.h"

namespace ballast {
namespace {

using nlohmann::json;

Prompt checked(const std::string& name, std::vector<Token> prompt, const ServedModel& model) {
  if (prompt.empty()) refuse(name, "must come to at least one token");
  if (std::ssize(prompt) >= model.max_model_len) {
    refuse_as_too_long(name, fmt::format("the prompt has {} tokens", prompt.size()), model);
  }
  if (const Token highest = std::ranges::max(prompt); highest >= model.vocabulary_size) {
    refuse(name, fmt::format("contains token {}, which the tokenizer has and the model does not", highest));
  }
  return {std::move(prompt)};
}

Prompt encoded(const std::string& name, std::string text, bool add_special_tokens, const ServedModel& model) {
  const size_t limit = std::min(kMaxPromptBytes, kMaxPromptBytesPerToken * model.max_model_len);
  if (text.size() > limit) {
    refuse_as_too_long(name, fmt::format("the prompt has {} bytes, over the limit of {}", text.size(), limit),
                       model);
  }
  return {checked(name, model.text->encode(text, add_special_tokens), model).tokens, std::move(text)};
}

}  // namespace

void check_model_name(const Fields& fields, const ServedModel& model) {
  const std::string name = fields.text("model").value_or("");
  if (name.empty() || name == model.name) return;
  throw ApiError(404, fmt::format("the model '{:.200}' is not served here; '{}' is", name, model.name),
                 "model", "model_not_found");
}

std::string render_chat(const Fields& fields, std::string_view body, const ServedModel& model) {
  const json* messages = fields.find("messages");
  if (messages == nullptr || !messages->is_array() || messages->empty() || messages->size() > kMaxMessages) {
    refuse("messages", fmt::format("must be a list of 1 to {} messages", kMaxMessages));
  }
  return model.text->render_chat(body);
}

Prompt read_chat_prompt(const Fields& fields, std::string_view body, const ServedModel& model) {
  // The template writes the special tokens itself.
  const bool add_special_tokens = fields.flag("add_special_tokens").value_or(false);
  return encoded("messages", render_chat(fields, body, model), add_special_tokens, model);
}

std::vector<Prompt> read_text_prompts(const Fields& fields, size_t most, const ServedModel& model) {
  const bool add_special_tokens = fields.flag("add_special_tokens").value_or(true);
  const auto read_one = [&](const json& prompt) {
    if (prompt.is_array()) return checked("prompt", read_token_ids("prompt", prompt, model), model);
    if (!prompt.is_string()) refuse("prompt", "must be a string, a list of token ids, or a list of those");
    return encoded("prompt", prompt.get_ref<const std::string&>(), add_special_tokens, model);
  };

  const json* given = fields.find("prompt");
  if (given == nullptr) refuse("prompt", "is required");
  if (!given->is_array() || given->empty() || given->front().is_number()) return {read_one(*given)};
  if (given->size() > most)
    refuse("prompt", fmt::format("and 'n' ask for more than {} choices", kMaxChoices));
  std::vector<Prompt> prompts;
  std::ranges::transform(*given, std::back_inserter(prompts), read_one);
  return prompts;
}

std::vector<Token> read_token_ids(const std::string& name, const json& list, const ServedModel& model) {
  const int last = model.vocabulary_size - 1;
  const auto is_token = [&](const json& id) { return is_integer_between(id, 0, last); };
  if (!list.is_array() || !std::ranges::all_of(list, is_token)) {
    refuse(name, fmt::format("must hold token ids from 0 to {}", last));
  }
  return list.get<std::vector<Token>>();
}

void refuse_as_too_long(const std::string& name, const std::string& demand, const ServedModel& model) {
  throw ApiError(400,
                 fmt::format("{}, and this model's maximum context length is {} tokens, answer included",
                             demand, model.max_model_len),
                 name, "context_length_exceeded");
}

}  // namespace ballast
