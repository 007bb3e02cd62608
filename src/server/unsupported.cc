#include "server/unsupported.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "server/api_error.h"

namespace ballast {
namespace {

// Each parameter, with the values besides null at which it changes nothing. Clients often send those.
constexpr std::string_view kNeutralValues = R"({
  "length_penalty": [1], "allowed_token_ids": [], "bad_words": [[]], "bad_words_token_ids": [[]],
  "logits_processors": [[]], "typical_p": [1], "use_beam_search": [false],

  "functions": [[]], "function_call": ["none", "auto"], "web_search_options": [], "reasoning_effort": [],
  "reasoning_max_tokens": [], "thinking_token_budget": [], "include_reasoning": [true], "verbosity": ["medium"],
  "modalities": [["text"]], "audio": [], "structural_tag": [],
  "guided_json_object": [false], "enable_thinking": [], "reasoning": [], "guided_grammar": [], "guided_whitespace_pattern": [],

  "suffix": [""], "prompt_logprobs": [], "include_stop_str_in_output": [false], "return_token_ids": [false],
  "temp_scaled_logprobs": [false], "top_p_normalized_logprobs": [false],

  "chat_template": [], "disable_chat_template": [false], "continue_final_message": [false], "documents": [[]],
  "prompt_embeds": [], "prompt_token_ids": [], "truncate_prompt_tokens": []
})";
constexpr std::string_view kNeutralInChat = R"({"echo": [false]})";
constexpr std::string_view kNeutralInText = R"({"tools": [[]], "tool_choice": ["none", "auto"]})";

void refuse_unless_neutral(const nlohmann::json& parameters, const Fields& fields) {
  for (const auto& [name, neutral] : parameters.items()) {
    const nlohmann::json* value = fields.find(name);
    if (value == nullptr || std::ranges::find(neutral, *value) != neutral.end()) continue;
    refuse(name,
           neutral.empty() ? "is not supported" : "is not supported here, except as " + neutral[0].dump());
  }
}

}  // namespace

void refuse_unsupported(Endpoint endpoint, const Fields& fields) {
  static const std::array tables{nlohmann::json::parse(kNeutralValues), nlohmann::json::parse(kNeutralInChat),
                                 nlohmann::json::parse(kNeutralInText)};
  refuse_unless_neutral(tables[0], fields);
  refuse_unless_neutral(tables[endpoint == Endpoint::chat ? 1 : 2], fields);
}

}  // namespace ballast
