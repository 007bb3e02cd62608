#include "balancer/opportunist.h"

#include <gtest/gtest.h>

#include <random>

namespace ballast {
namespace {

class Traffic : public testing::Test {
 protected:
  // Noisy windows in which the experts of `hot` rank's first placement get `factor` times the others' tokens.
  int rebalances(int windows, size_t hot, double factor) {
    int count = 0;
    for (int window = 0; window < windows; ++window) {
      std::vector<uint64_t> counts(size_t{8} * 64);
      for (size_t at = 0; at < counts.size(); ++at) {
        counts[at] = std::poisson_distribution(at % 64 / 16 == hot ? 300 * factor : 300)(random);
      }
      if (const auto better = opportunist.observe(counts, placement)) placement = better->placement, ++count;
      last.assign(8, std::vector<double>(counts.begin(), counts.begin() + 64));
    }
    return count;
  }

  std::future<Placement> start_plan(const Loads& loads, const Placement& current) {
    planning = std::packaged_task<Placement()>([=, this] { return plan_moves(topology, loads, current); });
    std::future<Placement> plan = planning.get_future();
    if (!plans_are_late) planning();
    ++plans_started;
    return plan;
  }

  std::packaged_task<Placement()> planning;
  bool plans_are_late = false;
  int plans_started = 0;
  std::mt19937 random{1};
  Topology topology = make_topology(std::vector<LayerId>(8), 64, 4, 0);
  Placement placement = initial_placement(topology);
  Opportunist opportunist{topology, 8, [this](const Topology&, const Loads& loads, const Placement& current) {
                            return start_plan(loads, current);
                          }};
  Loads last;
};

TEST_F(Traffic, NoiseMovesNothing) { EXPECT_EQ(rebalances(100, 0, 1), 0); }

TEST_F(Traffic, ASkewIsAnsweredOnceItHasHeldAndThenAllRests) {
  EXPECT_EQ(rebalances(1, 0, 3), 0);
  EXPECT_EQ(rebalances(1, 0, 3), 1);
  EXPECT_GT(balancedness(placement, last), 0.97);
  EXPECT_EQ(rebalances(100, 0, 3), 0);
}

TEST_F(Traffic, ASkewThatDoesNotHoldIsLeftAlone) {
  EXPECT_EQ(rebalances(1, 0, 3), 0);
  EXPECT_EQ(rebalances(20, 0, 1), 0);
}

TEST_F(Traffic, ALatePlanIsNotWaitedForAndStillCounts) {
  plans_are_late = true;
  EXPECT_EQ(rebalances(5, 0, 3), 0);
  planning();
  EXPECT_EQ(rebalances(1, 0, 3), 1);
}

TEST_F(Traffic, ALatePlanIsDroppedOnlyOnceItHasEnded) {
  plans_are_late = true;
  EXPECT_EQ(rebalances(1, 0, 3), 0);
  std::swap(placement[0][0], placement[0][1]);
  EXPECT_EQ(rebalances(5, 0, 3), 0);
  EXPECT_EQ(plans_started, 1);
  planning();
  EXPECT_EQ(rebalances(1, 0, 3), 0);
  EXPECT_EQ(plans_started, 2);
}

}  // namespace
}  // namespace ballast
