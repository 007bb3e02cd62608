#include "engine/sampler.h"

#include <gmock/gmock.h>

#include <cmath>

namespace ballast {
namespace {

// Tokens 700, 3, 299 and 1000 have probabilities 0.4, 0.3, 0.2 and 0.1.
constexpr std::array kLikely{700, 3, 299, 1000};

std::vector<float> four_likely_tokens() {
  std::vector<float> logits(1001, -200);
  for (size_t i = 0; i < kLikely.size(); ++i) logits[kLikely[i]] = 5 + std::log(4.0F - float(i));
  return logits;
}

void expect_shares(const Sampling& sampling, const std::array<double, 4>& weights) {
  constexpr int kDraws = 3000;
  const std::vector<float> logits = four_likely_tokens();
  Sampler sampler;
  std::vector<double> counts(logits.size());
  for (int position = 0; position < kDraws; ++position)
    ++counts.at(sampler.sample(logits, sampling, position).chosen.token);
  double drawn = 0;
  for (size_t i = 0; i < kLikely.size(); ++i) {
    const double share = weights[i] / (weights[0] + weights[1] + weights[2] + weights[3]);
    EXPECT_NEAR(counts[kLikely[i]], kDraws * share, 4 * std::sqrt(kDraws * share * (1 - share)));
    drawn += counts[kLikely[i]];
  }
  EXPECT_EQ(drawn, kDraws);
}

TEST(Sampler, DrawsInProportion) { expect_shares({}, {4, 3, 2, 1}); }
TEST(Sampler, Temperature) { expect_shares({.temperature = 0.5}, {16, 9, 4, 1}); }
TEST(Sampler, Greedy) { expect_shares({.temperature = 0}, {1, 0, 0, 0}); }
TEST(Sampler, NearlyGreedy) { expect_shares({.temperature = 1e-40}, {1, 0, 0, 0}); }
TEST(Sampler, TopK) { expect_shares({.top_k = 3}, {4, 3, 2, 0}); }
TEST(Sampler, TopP) { expect_shares({.top_p = 0.71}, {4, 3, 2, 0}); }
TEST(Sampler, TinyTopP) { expect_shares({.top_p = 1e-9}, {1, 0, 0, 0}); }
TEST(Sampler, TopPOfWhatTopKLeaves) { expect_shares({.top_k = 3, .top_p = 0.75}, {4, 3, 0, 0}); }
TEST(Sampler, MinP) { expect_shares({.min_p = 0.6}, {4, 3, 0, 0}); }
TEST(Sampler, MinPOfOne) { expect_shares({.top_p = 0.99, .min_p = 1}, {1, 0, 0, 0}); }

TEST(Sampler, LogprobsIgnoreTheSamplingAndTiesGoToTheLowerToken) {
  const Generated result = Sampler().score(
      four_likely_tokens(), Sampler().sample(four_likely_tokens(), {.temperature = 0.1, .top_k = 1}, 0), 6);
  EXPECT_NEAR(result.chosen.logprob, std::log(0.4), 1e-6);
  std::vector<Token> tokens;
  for (const TokenLogprob& entry : result.top) tokens.push_back(entry.token);
  EXPECT_THAT(tokens, testing::ElementsAre(700, 3, 299, 1000, 0, 1));
  EXPECT_NEAR(result.top[3].logprob, std::log(0.1), 1e-6);
}

TEST(Sampler, LogitsThatAreNotFiniteAreAnError) {
  for (const float bad : {NAN, INFINITY}) {
    std::vector<float> logits = four_likely_tokens();
    logits[17] = bad;
    EXPECT_EQ(Sampler().sample(logits, {}, 0).finish, Finish::error);
  }
}

}  // namespace
}  // namespace ballast
