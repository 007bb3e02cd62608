#include "backends/host/routing.h"

#include <gmock/gmock.h>

#include <cmath>

namespace ballast {
namespace {

using testing::ElementsAre;
using Scoring = op::Routing::Scoring;

std::vector<size_t> experts_of(const std::vector<Choice>& choices) {
  std::vector<size_t> experts;
  experts.reserve(choices.size());
  for (const Choice& choice : choices) experts.push_back(index(choice.expert));
  return experts;
}

std::vector<Choice> choose(const op::Routing& routing, std::vector<float> logits,
                           const std::vector<float>& bias = {}) {
  std::vector<Choice> choices(2);
  choose_experts(routing, logits, bias, choices);
  return choices;
}

TEST(Routing, WeightsAreTheNormalizedScores) {
  const auto choices = choose({.scale = 2}, {0, std::log(3.0F), -5, 0});
  EXPECT_THAT(experts_of(choices), ElementsAre(1, 0));
  EXPECT_NEAR(choices[0].weight, 1.5, 1e-5);
  EXPECT_NEAR(choices[1].weight, 0.5, 1e-5);
}

TEST(Routing, TheBiasChoosesButDoesNotWeigh) {
  const auto choices = choose({.scoring = Scoring::sigmoid, .normalize = false}, {3, 2, 0}, {0, 0, 9});
  EXPECT_THAT(experts_of(choices), ElementsAre(2, 0));
  EXPECT_NEAR(choices[0].weight, 0.5, 1e-6);
}

TEST(Routing, OnlyTheBestGroupsCount) {
  const std::vector<float> logits{3, -3, 2, 1.9};
  EXPECT_THAT(experts_of(choose({Scoring::sigmoid, {2, 1, 1}}, logits)), ElementsAre(0, 1));
  EXPECT_THAT(experts_of(choose({Scoring::sigmoid, {2, 1, 2}}, logits)), ElementsAre(2, 3));
}

TEST(Routing, ExpertsAreDistinctEvenWhenTheModelOverflows) {
  const auto experts = experts_of(choose({}, {NAN, INFINITY, 1, NAN}));
  EXPECT_NE(experts[0], experts[1]);
  EXPECT_THAT(experts, testing::Each(testing::Lt(4)));
}

TEST(Routing, DrawsFollowTheLoads) {
  const std::vector<double> loads{1, 0, 3};
  std::vector<int> counts(3);
  std::vector<Choice> choice(1);
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    draw_experts(loads, seed, choice);
    ++counts[index(choice[0].expert)];
  }
  EXPECT_NEAR(counts[2], 3000, 100);
  EXPECT_EQ(counts[1], 0);
}

}  // namespace
}  // namespace ballast
