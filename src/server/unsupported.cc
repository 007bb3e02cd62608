#include "server/unsupported.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "server/api_error.h"

namespace ballast {
namespace {

// Each parameter, with the values besides null at which it changes nothing. Clients often send those.
constexpr std::string_view kNeutralValues = R"({
  "frequency_penalty": [0], "presence_penalty": [0], "repetition_penalty": [1], "length_penalty": [1],
  "logit_bias": [{}], "allowed_token_ids": [], "bad_words": [[]], "bad_words_token_ids": [[]],
  "logits_processors": [[]], "min_tokens": [0], "typical_p": [1], "best_of": [1], "use_beam_search": [false],

  "tools": [[]], "tool_choice": ["none", "auto"], "functions": [[]], "function_call": ["none", "auto"],
  "web_search_options": [], "reasoning_effort": [], "reasoning_max_tokens": [], "verbosity": ["medium"],
  "modalities": [["text"]], "audio": [],

  "response_format": [{"type": "text"}], "structured_outputs": [], "structural_tag": [], "guided_json": [],
  "guided_regex": [], "guided_choice": [], "guided_grammar": [],

  "echo": [false], "suffix": [""], "prompt_logprobs": [], "include_stop_str_in_output": [false],
  "return_token_ids": [false],

  "chat_template": [], "continue_final_message": [false], "documents": [[]], "prompt_embeds": [],
  "prompt_token_ids": [], "truncate_prompt_tokens": []
})";

}  // namespace

void refuse_unsupported(const Fields& fields) {
  static const nlohmann::json parameters = nlohmann::json::parse(kNeutralValues);
  for (const auto& [name, neutral] : parameters.items()) {
    const nlohmann::json* value = fields.find(name);
    if (value == nullptr || std::ranges::find(neutral, *value) != neutral.end()) continue;
    refuse(name, neutral.empty() ? "is not supported" : "is not supported, except as " + neutral[0].dump());
  }
}

}  // namespace ballast
