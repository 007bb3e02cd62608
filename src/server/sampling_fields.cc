#include "server/sampling_fields.h"

#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

#include "server/api_error.h"
#include "server/fresh_random.h"
#include "server/limits.h"
#include "server/prompts.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr int kLargestInteger = std::numeric_limits<int>::max();
// Dividing logits by less than this could overflow, and would pick the likeliest token anyway.
constexpr float kGreedyBelow = 1e-5F;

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

std::vector<Shaping::Bias> read_bias(const Fields& fields, int vocabulary) {
  const json* given = fields.find("logit_bias");
  if (given == nullptr) return {};
  if (!given->is_object() || given->size() > kMaxBiases)
    refuse("logit_bias", fmt::format("must be an object of up to {} tokens", kMaxBiases));
  std::vector<Shaping::Bias> biases;
  for (const auto& [key, value] : given->items()) {
    Token token = -1;
    const char* const end = key.data() + key.size();
    if (std::from_chars(key.data(), end, token).ptr != end || token < 0 || token >= vocabulary ||
        !value.is_number() || std::abs(value.get<double>()) > 100) {
      refuse("logit_bias",
             fmt::format("must map token ids from 0 to {} to numbers from -100 to 100", vocabulary - 1));
    }
    biases.push_back({token, value});
  }
  return biases;
}

Shaping read_shaping(const Fields& fields, const ServedModel& model) {
  return {.presence_penalty = fields.number("presence_penalty", -2, 2).value_or(0),
          .frequency_penalty = fields.number("frequency_penalty", -2, 2).value_or(0),
          .repetition_penalty = fields.number("repetition_penalty", 0x1p-7F, 100)
                                    .value_or(model.text->defaults().repetition_penalty),
          .bias = read_bias(fields, model.vocabulary_size),
          .min_tokens = fields.integer("min_tokens", 0, kLargestInteger).value_or(0)};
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

std::string read_cache_salt(const Fields& fields) {
  std::string salt = fields.text("cache_salt").value_or("");
  if (salt.size() > kMaxSaltBytes)
    refuse("cache_salt", fmt::format("may have at most {} bytes", kMaxSaltBytes));
  return salt;
}

}  // namespace

Generation read_sampling_fields(const Fields& fields, const ServedModel& model) {
  return {.sampling = read_sampling(fields, model.text->defaults()),
          .end_tokens = read_end_tokens(fields, model),
          .cache_salt = read_cache_salt(fields),
          .shaping = read_shaping(fields, model)};
}

}  // namespace ballast
