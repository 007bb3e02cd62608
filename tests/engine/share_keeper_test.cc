#include "engine/share_keeper.h"

#include <gmock/gmock.h>

#include "backends/host/dispatcher.h"

namespace ballast {
namespace {

using testing::ElementsAre;
using testing::FloatNear;

// Rank 0 of two. The other answers with `reply`, if there is one.
struct ScriptedExchange final : Exchange {
  RankId rank() const override { return RankId{0}; }
  int rank_count() const override { return 2; }
  void finish() override {}
  void start(std::span<Transfer> transfers) override {
    ++calls;
    transfers[1].incoming = transfers[1].incoming.first(std::span(reply).size_bytes());
    std::ranges::copy(std::as_bytes(std::span(reply)), transfers[1].incoming.begin());
  }

  std::vector<uint64_t> reply;
  int calls = 0;
};

Program three_experts() {
  Program program;
  program.expert_layers.emplace_back().experts.resize(3);
  program.experts_per_token = 1;
  return program;
}

const LayerPlacement kFirstOnBoth{{ExpertId{0}, ExpertId{1}}, {ExpertId{0}, ExpertId{2}}};

TEST(ShareKeeper, PoolsTheCountsAndSplitsOnlyInLargeSteps) {
  ScriptedExchange exchange;
  exchange.reply = {400, 0, 100};
  const std::vector<uint64_t> own{600, 700, 0};
  ShareKeeper keeper({kFirstOnBoth}, three_experts(), exchange);
  const auto large = keeper.refresh(std::vector<StepSize>{{900}, {900}}, true, own);
  EXPECT_THAT(large[0][0], ElementsAre(FloatNear(0.2, 1e-4), FloatNear(0.8, 1e-4)));

  std::span<const Shares> small;
  for (int step = 0; step < 4; ++step) small = keeper.refresh(std::vector<StepSize>{{2}, {2}}, false, own);
  EXPECT_THAT(small[0][0], ElementsAre(0, 1));
}

TEST(ShareKeeper, ExchangesNothingUntilThereAreReplicas) {
  ScriptedExchange exchange;
  const std::vector<uint64_t> own(3);
  const std::vector<StepSize> sizes{{900}, {900}};
  ShareKeeper keeper({{{ExpertId{0}, ExpertId{1}}, {ExpertId{2}}}}, three_experts(), exchange);
  keeper.refresh(sizes, true, own);
  EXPECT_EQ(exchange.calls, 0);
  keeper.place({ExpertLayerId{0}, kFirstOnBoth});
  EXPECT_THAT(keeper.refresh(sizes, true, own)[0][0], ElementsAre(0.5, 0.5));
  EXPECT_EQ(exchange.calls, 1);
}

TEST(Dispatcher, FollowsTheShares) {
  constexpr int kRows = 200;
  ScriptedExchange exchange;
  Dispatcher dispatcher({.width = 1, .result_width = 1, .choices = 1, .rows = kRows, .ranks = 2}, exchange);
  const ExpertHomes homes{holders(kFirstOnBoth, 3), std::vector<SlotId>(3)};
  float input = 0;
  for (const float own : {0.2F, 1.0F}) {
    const Shares shares{{own, 1 - own}, {1}, {1}};
    const auto jobs = dispatcher.dispatch({{std::vector{kRows, 0}}, shares}, homes,
                                          std::vector(kRows, &input), std::vector<Choice>(kRows));
    ASSERT_EQ(jobs.size(), 1);
    EXPECT_NEAR(jobs[0].inputs.size(), own * kRows, 2);
  }
}

}  // namespace
}  // namespace ballast
