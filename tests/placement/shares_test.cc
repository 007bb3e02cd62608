#include "placement/shares.h"

#include <gmock/gmock.h>

namespace ballast {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

// Expert 0 is on both ranks, beside one other each.
const LayerPlacement kLayer{{ExpertId{0}, ExpertId{1}}, {ExpertId{0}, ExpertId{2}}};

std::vector<double> times(const std::vector<double>& tokens, ExpertCost cost, const Cluster& cluster = {}) {
  return rank_times(kLayer, tokens, share_tokens(kLayer, tokens, cost, cluster), cost, cluster);
}
auto near(double value) { return DoubleNear(value, 1e-3); }

TEST(Shares, ALargeStepLevelsTheRanks) {
  EXPECT_THAT(times({100, 70, 10}, {}), ElementsAre(near(90), near(90)));
  EXPECT_THAT(times({100, 70, 10}, {16}), ElementsAre(near(93), near(93)));
  EXPECT_THAT(times({20, 70, 10}, {}), ElementsAre(near(70), near(30)));
}

TEST(Shares, AFasterRankGetsMore) {
  EXPECT_THAT(times({100, 10, 10}, {}, {{{2, 3}, {2, 1}}}), ElementsAre(near(30), near(30)));
}

TEST(Shares, ASmallStepReadsEachExpertOnce) {
  EXPECT_THAT(share_tokens(kLayer, std::vector{9.0, 3.0, 1.0}, {16})[0], ElementsAre(0, 1));
}

TEST(Shares, NoTokensLeaveThemEven) {
  EXPECT_THAT(share_tokens(kLayer, std::vector<double>(3), {16})[0], ElementsAre(0.5, 0.5));
}

}  // namespace
}  // namespace ballast
