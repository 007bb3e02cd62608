#include "engine/shaper.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ballast {
namespace {

void apply_mask(const TokenMask& mask, std::span<float> logits) {
  for (size_t first = 0; first < logits.size(); first += 32) {
    const std::span<float> run = logits.subspan(first, std::min<size_t>(32, logits.size() - first));
    const uint32_t allowed = first / 32 < mask.size() ? mask[first / 32] : 0;
    if (allowed == 0) {
      std::ranges::fill(run, -INFINITY);
      continue;
    }
    for (uint32_t barred = ~allowed; barred != 0; barred &= barred - 1) {
      if (const size_t bit = std::countr_zero(barred); bit < run.size()) run[bit] = -INFINITY;
    }
  }
}

}  // namespace

bool Shaper::changes_nothing(const Generation& generation, int made) {
  const Shaping& shaping = generation.shaping;
  return made >= shaping.min_tokens && !shaping.penalizes() && shaping.bias.empty() &&
         !generation.constrained;
}

// In vLLM's order.
std::span<const float> Shaper::shape(std::span<const float> logits, const Generation& generation,
                                     const TokenTally& tally, int made) {
  const Shaping& shaping = generation.shaping;
  const bool must_go_on = made < shaping.min_tokens;
  if (changes_nothing(generation, made)) return logits;

  shaped_.assign(logits.begin(), logits.end());
  for (const auto& [token, bias] : shaping.bias) shaped_[token] += bias;
  for (const auto& [token, count] : tally) {
    float& logit = shaped_[token];
    logit = logit > 0 ? logit / shaping.repetition_penalty : logit * shaping.repetition_penalty;
    if (count != 0) logit -= shaping.frequency_penalty * static_cast<float>(count) + shaping.presence_penalty;
  }
  for (const Token token : generation.end_tokens) {
    if (must_go_on && token < std::ssize(shaped_)) shaped_[token] = -INFINITY;
  }
  if (generation.constrained) apply_mask(generation.mask, shaped_);
  return shaped_;
}

}  // namespace ballast
