#pragma once

#include <string_view>
#include <vector>

#include "server/completion_request.h"
#include "server/fields.h"

// A request's prompts as tokens: never empty, within the vocabulary, and with room for an answer.
namespace ballast {

void check_model_name(const Fields& fields, const ServedModel& model);

// `body` is the text that `fields` came from.
std::string render_chat(const Fields& fields, std::string_view body, const ServedModel& model);
Prompt read_chat_prompt(const Fields& fields, std::string_view body, const ServedModel& model);
std::vector<Prompt> read_text_prompts(const Fields& fields, size_t most, const ServedModel& model);

std::vector<Token> read_token_ids(const std::string& name, const nlohmann::json& list,
                                  const ServedModel& model);

// Throws the 400 by which clients know that they should shorten the conversation.
[[noreturn]] void refuse_as_too_long(const std::string& name, const std::string& demand,
                                     const ServedModel& model);

}  // namespace ballast
