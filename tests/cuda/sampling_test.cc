#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/cuda/device/device.h"
#include "backends/cuda/kernels/launches.h"

namespace ballast::cuda {
namespace {

// Tokens 700, 3, 299 and 1000 have probabilities 0.4, 0.3, 0.2 and 0.1.
constexpr std::array kLikely{700, 3, 299, 1000};
constexpr int kDraws = 40;

// With random numbers that are evenly spaced.
std::vector<Token> draw(Pick pick, float other_logits = -200) {
  struct Memory {
    StepView view{kDraws};
    const Pick* first_pick;
    std::array<Pick, kDraws> picks;
    std::array<float, 1001> logits;
    std::array<Token, kDraws> tokens;
  } host;
  const Stream stream(0);
  const auto allocation = allocate(0, sizeof host);
  auto* const device = reinterpret_cast<Memory*>(allocation.get());
  host.first_pick = device->picks.data();
  host.logits.fill(other_logits);
  for (size_t i = 0; i < kLikely.size(); ++i) host.logits[kLikely[i]] = std::log(4.0F - float(i)) - 1;
  pick.is_wanted = true;
  for (int row = 0; row < kDraws; ++row) (host.picks[row] = pick).fraction = (row + 0.5) / kDraws;
  stream.copy(device, &host, sizeof host);
  stream.launch(
      Sample{&device->view, &device->first_pick, {device->logits.data(), 0}, 1001, device->tokens.data()},
      {kDraws}, Sample::kSharedBytes);
  stream.copy(&host, device, sizeof host);
  stream.synchronize();
  return {host.tokens.begin(), host.tokens.end()};
}

void expect_shares(const Pick& pick, const std::array<double, 4>& weights) {
  const std::vector<Token> tokens = draw(pick, -INFINITY);
  ptrdiff_t drawn = 0;
  for (size_t i = 0; i < kLikely.size(); ++i) {
    const double expected = kDraws * weights[i] / (weights[0] + weights[1] + weights[2] + weights[3]);
    EXPECT_NEAR(std::ranges::count(tokens, kLikely[i]), expected, 0.99) << i;
    drawn += std::ranges::count(tokens, kLikely[i]);
  }
  EXPECT_EQ(drawn, kDraws);
}

TEST(DeviceSampling, FollowsTheTemperatureAndTheFilters) {
  expect_shares({.temperature = 0}, {1, 0, 0, 0});
  expect_shares({.temperature = 1}, {4, 3, 2, 1});
  expect_shares({.temperature = 0.5}, {16, 9, 4, 1});
  expect_shares({.temperature = 1, .top_k = 3}, {4, 3, 2, 0});
  expect_shares({.temperature = 1, .top_k = 9}, {4, 3, 2, 1});
  expect_shares({.temperature = 1, .top_p = 0.75}, {4, 3, 2, 0});
  expect_shares({.temperature = 1, .top_k = 3, .top_p = 0.75}, {4, 3, 0, 0});
  expect_shares({.temperature = 1, .min_p = 0.6}, {4, 3, 0, 0});
}

TEST(DeviceSampling, NoticesLogitsThatAreNotFinite) {
  EXPECT_EQ(draw({.temperature = 1}, NAN).front(), -1);
  EXPECT_EQ(draw({}, INFINITY).front(), -1);
}

}  // namespace
}  // namespace ballast::cuda
