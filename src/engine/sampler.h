#pragma once

#include <span>
#include <vector>

#include "cluster/generation.h"

namespace ballast {

Generated not_finite();

// Chooses tokens. A draw depends on the logits, the seed and the position, and on nothing else.
// Each thread has its own.
class Sampler {
 public:
  // Both results have Finish::error if the logits are not finite.
  Generated sample(std::span<const float> logits, const Sampling& sampling, size_t position);
  // Adds the logprobs of the result's token, and of the `top_logprobs` likeliest.
  Generated score(std::span<const float> logits, Generated result, int top_logprobs);

 private:
  // Fills `ranked_` with the `count` best of the tokens at or above `floor`, best first.
  void rank(std::span<const float> logits, size_t count, float floor);
  Token draw(std::span<const float> logits, float highest, const Sampling& sampling, double fraction);

  std::vector<uint64_t> ranked_;
  std::vector<float> best_logits_;
};

}  // namespace ballast
