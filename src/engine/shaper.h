#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "cluster/generation.h"

namespace ballast {

// How often each token of a sequence was generated: 0 for those that are only in its prompt.
using TokenTally = std::unordered_map<Token, int>;

// Applies a request's bias, penalties, least length and mask to its logits. Each thread has its own.
class Shaper {
 public:
  static bool changes_nothing(const Generation& generation, int made);

  // `made` tokens have been generated. Returns `logits` if there is nothing to change, or else a copy that
  // lasts until the next call.
  std::span<const float> shape(std::span<const float> logits, const Generation& generation,
                               const TokenTally& tally, int made);

 private:
  std::vector<float> shaped_;
};

}  // namespace ballast
