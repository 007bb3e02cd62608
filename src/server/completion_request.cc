#include "server/completion_request.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "server/api_error.h"
#include "server/fields.h"
#include "server/fresh_random.h"
#include "server/json_text.h"
#include "server/limits.h"
#include "server/prompts.h"
#include "server/unsupported.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr int kLargestInteger = std::numeric_limits<int>::max();
constexpr int kDefaultTextTokens = 16;  // OpenAI's, for /v1/completions
// Dividing logits by less than this could overflow, and would pick the likeliest token anyway.
constexpr float kGreedyBelow = 1e-5F;

void check_model_name(const Fields& fields, const ServedModel& model) {
  const std::string name = fields.text("model").value_or("");
  if (name.empty() || name == model.name) return;
  throw ApiError(404, fmt::format("the model '{:.200}' is not served here; '{}' is", name, model.name),
                 "model", "model_not_found");
}

uint64_t read_seed(const Fields& fields) {
  const json* seed = fields.find("seed");
  if (seed == nullptr) return fresh_random_bits();
  if (!seed->is_number_integer()) refuse("seed", "must be an integer of at most 64 bits");
  return seed->get<uint64_t>();
}

Sampling read_sampling(const Fields& fields, const GenerationDefaults& defaults) {
  Sampling sampling{
      .temperature = fields.number("temperature", 0, 100).value_or(defaults.temperature),
      .top_k = std::max(0, fields.integer("top_k", -1, kLargestInteger).value_or(defaults.top_k)),
      .top_p = fields.number("top_p", 0, 1).value_or(defaults.top_p),
      .min_p = fields.number("min_p", 0, 1).value_or(defaults.min_p),
      .seed = read_seed(fields)};
  if (sampling.temperature < kGreedyBelow || sampling.top_p == 0) sampling.temperature = 0;
  return sampling;
}

std::vector<Token> read_end_tokens(const Fields& fields, const ServedModel& model) {
  std::vector<Token> tokens;
  if (const json* ids = fields.find("stop_token_ids")) {
    if (ids->size() > kMaxStopTokens) {
      refuse("stop_token_ids", fmt::format("may hold at most {} ids", kMaxStopTokens));
    }
    tokens = read_token_ids("stop_token_ids", *ids, model);
  }
  if (!fields.flag("ignore_eos").value_or(false)) {
    std::ranges::copy(model.text->end_tokens(), std::back_inserter(tokens));
  }
  return tokens;
}

int read_top_logprobs(Endpoint endpoint, const Fields& fields) {
  if (endpoint == Endpoint::text) return fields.integer("logprobs", 0, kMaxTopLogprobs).value_or(-1);
  const int count = fields.integer("top_logprobs", 0, kMaxTopLogprobs).value_or(0);
  if (fields.flag("logprobs").value_or(false)) return count;
  if (count > 0) refuse("top_logprobs", "needs 'logprobs' to be true");
  return -1;
}

std::vector<std::string> read_stop_strings(const Fields& fields) {
  const json* stop = fields.find("stop");
  if (stop == nullptr) return {};
  const auto is_valid = [](const json& entry) {
    const auto* text = entry.get_ptr<const std::string*>();
    return text != nullptr && !text->empty() && text->size() <= kMaxStopBytes;
  };
  // A lone value iterates as a list of one.
  if (stop->is_object() || stop->size() > kMaxStopStrings ||
      !std::all_of(stop->begin(), stop->end(), is_valid)) {
    refuse("stop", fmt::format("must be a string of 1 to {} bytes, or a list of up to {} of those",
                               kMaxStopBytes, kMaxStopStrings));
  }
  return {stop->begin(), stop->end()};
}

std::string read_cache_salt(const Fields& fields) {
  std::string salt = fields.text("cache_salt").value_or("");
  if (salt.size() > kMaxSaltBytes)
    refuse("cache_salt", fmt::format("may have at most {} bytes", kMaxSaltBytes));
  return salt;
}

ReplyOptions read_reply_options(Endpoint endpoint, const Fields& fields) {
  return {.endpoint = endpoint,
          .stream = fields.flag("stream").value_or(false),
          .include_usage = fields.object("stream_options").flag("include_usage").value_or(false),
          .logprobs = read_top_logprobs(endpoint, fields) >= 0,
          .tokens_as_ids = fields.flag("return_tokens_as_token_ids").value_or(false),
          .skip_special_tokens = fields.flag("skip_special_tokens").value_or(true),
          .stop = read_stop_strings(fields)};
}

int read_max_tokens(Endpoint endpoint, const Fields& fields, const Prompt& prompt, const ServedModel& model) {
  const int room = model.max_model_len - static_cast<int>(prompt.size());
  const std::string name = fields.find("max_completion_tokens") ? "max_completion_tokens" : "max_tokens";
  if (const std::optional<int> asked = fields.integer(name, 1, kLargestInteger)) {
    if (*asked <= room) return *asked;
    refuse_as_too_long(name, fmt::format("the prompt has {} tokens, '{}' is {}", prompt.size(), name, *asked),
                       model);
  }
  if (endpoint == Endpoint::text) return std::min(room, kDefaultTextTokens);
  return std::min(room, model.text->defaults().max_tokens.value_or(room));
}

}  // namespace

CompletionRequest read_completion_request(Endpoint endpoint, std::string_view body,
                                          const ServedModel& model) {
  const json object = parse_body(body);
  const Fields fields(object);
  check_model_name(fields, model);
  refuse_unsupported(fields);

  CompletionRequest request{.reply = read_reply_options(endpoint, fields)};
  const int samples = fields.integer("n", 1, kMaxChoices).value_or(1);
  Generation generation{.sampling = read_sampling(fields, model.text->defaults()),
                        .end_tokens = read_end_tokens(fields, model),
                        .top_logprobs = read_top_logprobs(endpoint, fields),
                        .cache_salt = read_cache_salt(fields)};
  std::vector<Prompt> prompts;
  if (endpoint == Endpoint::chat) {
    prompts.push_back(read_chat_prompt(fields, body, model));
  } else {
    prompts = read_text_prompts(fields, kMaxChoices / samples, model);
  }
  for (Prompt& prompt : prompts) {
    request.prompt_tokens += prompt.size();
    generation.max_tokens = read_max_tokens(endpoint, fields, prompt, model);
    generation.prompt = std::move(prompt);
    for (int sample = 0; sample < samples; ++sample) {
      request.choices.emplace_back(generation).sampling.seed += sample;
    }
  }
  return request;
}

}  // namespace ballast
