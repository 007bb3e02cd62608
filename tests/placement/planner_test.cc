#include "placement/planner.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <random>
#include <set>

namespace ballast {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr double kRounding = 1 + 1e-5;

// Random clusters with uneven, slow and lost ranks, and loads with zeros and ties.
class RandomCase {
 public:
  explicit RandomCase(int seed) : random_(seed) {
    cluster.nodes = below(3) == 0 ? 2 + below(2) : 1;
    cluster.groups = cluster.nodes * (1 + below(3));
    experts = cluster.groups * (1 + below(7));
    const int node_experts = experts / cluster.nodes;
    const int node_ranks = 1 + below(6);
    const bool uneven = below(2) == 0;
    cluster.ranks.resize(size_t(cluster.nodes) * node_ranks);
    for (int node = 0; node < cluster.nodes; ++node) {
      const auto ranks = std::span(cluster.ranks).subspan(size_t(node) * node_ranks, node_ranks);
      const int slots = std::min(node_experts * node_ranks, node_experts + below(12));
      for (int placed = 0, turn = 0; placed < slots; ++turn) {
        Cluster::Rank& rank = ranks[uneven ? below(node_ranks) : turn % node_ranks];
        if (rank.slots < node_experts) ++rank.slots, ++placed;
      }
      for (Cluster::Rank& rank : ranks) rank.speed = uneven ? 1 + below(3) : 1;
    }
  }

  int below(int end) { return static_cast<int>(random_() % end); }

  Loads loads() {
    Loads drawn(3, std::vector<double>(experts));
    for (auto& layer : drawn) {
      for (double& load : layer) load = below(5) == 0 ? 0 : std::exp(below(40) / 8.0);
    }
    return drawn;
  }

  // With gaps, duplicates and missing experts.
  Placement rubble() {
    Placement placement(3, LayerPlacement(cluster.ranks.size()));
    for (LayerPlacement& layer : placement) {
      for (auto& held : layer) {
        for (int count = below(8); count > 0; --count)
          held.push_back(static_cast<ExpertId>(below(experts + 1) - 1));
      }
    }
    return placement;
  }

  void expect_valid(const PlacementPlan& plan, const Loads& loads) const {
    double peak = 0;
    for (size_t number = 0; number < loads.size(); ++number) {
      const LayerPlacement& layer = plan.placement.at(number);
      std::set<ExpertId> all;
      std::map<size_t, size_t> group_nodes;
      for (size_t rank = 0; rank < cluster.ranks.size(); ++rank) {
        ASSERT_EQ(layer.at(rank).size(), cluster.ranks[rank].slots);
        ASSERT_EQ(std::set(layer[rank].begin(), layer[rank].end()).size(), layer[rank].size());
        const size_t node = rank / (cluster.ranks.size() / cluster.nodes);
        for (const ExpertId expert : layer[rank]) {
          ASSERT_LT(index(expert), experts);
          all.insert(expert);
          ASSERT_EQ(group_nodes.try_emplace(index(expert) / (experts / cluster.groups), node).first->second,
                    node);
        }
      }
      ASSERT_EQ(all.size(), experts);
      peak += heaviest_load(layer, loads[number], cluster);
    }
    EXPECT_NEAR(plan.peak, peak, 1e-5 * peak);
    EXPECT_LE(plan.ideal, plan.bound * kRounding);
  }

  Cluster cluster;
  int experts;

 private:
  std::mt19937 random_;
};

int moves_between(Placement from, Placement to) {
  sort_experts(from);
  sort_experts(to);
  return count_moves(from, to);
}

void for_cases(const auto& check) {
  for (int seed = 0; seed < 300 && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomCase drawn(seed);
    check(drawn, drawn.cluster);
  }
}

TEST(Planner, FreshPlansAreValidRepeatableAndAheadOfGreedy) {
  for_cases([](RandomCase& drawn, const Cluster& cluster) {
    const Loads loads = drawn.loads();
    const PlacementPlan fresh = plan_from_scratch(cluster, loads);
    const PlacementPlan greedy = plan_greedily(cluster, loads);
    drawn.expect_valid(fresh, loads);
    drawn.expect_valid(greedy, loads);
    EXPECT_LE(fresh.peak, greedy.peak);
    EXPECT_LE(greedy.bound, fresh.peak * kRounding);
    EXPECT_EQ(plan_from_scratch(cluster, loads).placement, fresh.placement);
  });
}

TEST(Planner, AReplanComesNearGreedyKeepsSlotsAndThenRests) {
  for_cases([](RandomCase& drawn, const Cluster& cluster) {
    const Placement current = plan_greedily(cluster, drawn.loads()).placement;
    const Loads loads = drawn.loads();
    const PlacementPlan plan = replan(cluster, loads, current);
    drawn.expect_valid(plan, loads);
    EXPECT_LE(plan.peak, plan_greedily(cluster, loads).peak * 1.004 * kRounding);
    EXPECT_LE(plan.peak, plan.peak_before * kRounding);
    EXPECT_EQ(plan.moves, moves_between(current, plan.placement));
    int changed_slots = 0;
    for (size_t layer = 0; layer < current.size(); ++layer) {
      for (size_t rank = 0; rank < current[layer].size(); ++rank) {
        for (size_t slot = 0; slot < current[layer][rank].size(); ++slot) {
          changed_slots += current[layer][rank][slot] != plan.placement[layer][rank][slot] ? 1 : 0;
        }
      }
    }
    EXPECT_EQ(changed_slots, plan.moves);
    EXPECT_EQ(replan(cluster, loads, plan.placement).placement, plan.placement);
    EXPECT_EQ(replan(cluster, Loads(3, std::vector<double>(drawn.experts)), current).placement, current);
  });
}

TEST(Planner, TheBudgetIsHardAndEnoughOfItReachesTheGoal) {
  for_cases([](RandomCase& drawn, const Cluster& cluster) {
    const Placement current = plan_greedily(cluster, drawn.loads()).placement;
    const Loads loads = drawn.loads();
    for (const int budget : {0, 1 + drawn.below(12)}) {
      const PlacementPlan plan = replan(cluster, loads, current, {.max_moves = budget});
      drawn.expect_valid(plan, loads);
      EXPECT_LE(moves_between(current, plan.placement), budget);
      EXPECT_LE(plan.peak, plan.peak_before * kRounding);
    }
    EXPECT_LE(replan(cluster, loads, current, {.max_moves = 9999}).peak,
              plan_greedily(cluster, loads).peak * 1.004 * kRounding);
  });
}

TEST(Planner, MendsAnyPlacement) {
  for_cases([](RandomCase& drawn, const Cluster& cluster) {
    const Loads loads = drawn.loads();
    const Placement current = drawn.rubble();
    const PlacementPlan plan = replan(cluster, loads, current);
    drawn.expect_valid(plan, loads);
    EXPECT_EQ(plan.moves, moves_between(current, plan.placement));
  });
}

Placement two_layers_in_order() {
  return initial_placement(make_topology({LayerId{0}, LayerId{1}}, 4, 2, 0));
}

TEST(Planner, TheBudgetGoesToTheLayerThatGainsMost) {
  const Placement current = two_layers_in_order();
  const Loads loads{{6, 6, 4, 4}, {9, 9, 1, 1}};
  const PlacementPlan plan = replan(Cluster::even(2, 4), loads, current, {.max_moves = 3});
  EXPECT_EQ(plan.placement[0], current[0]);
  EXPECT_EQ(plan.moves, 2);
  EXPECT_NEAR(plan.peak, 12 + 10, 1e-4);
}

TEST(Planner, ALostRanksExpertsNeedMoves) {
  const Placement current =
      initial_placement(make_topology({LayerId{0}}, 4, 3, 2));  // {0, 1}, {2, 3}, {0, 1}
  Cluster cluster = Cluster::even(3, 6);
  cluster.ranks[1].slots = 0;
  const Loads loads{{1, 1, 1, 1}};
  EXPECT_EQ(replan(cluster, loads, current).moves, 2);
  EXPECT_THAT([&] { replan(cluster, loads, current, {.max_moves = 1}); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("needs 2 moves")));
}

TEST(Planner, FindsBetterNumbersOfCopiesThanGreedy) {
  const Loads loads{{600, 560, 120, 120, 20, 10, 10, 10}};
  EXPECT_NEAR(plan_greedily(Cluster::even(8, 16), loads).peak, 232, 0.01);
  EXPECT_LE(plan_from_scratch(Cluster::even(8, 16), loads).peak, 205);
}

}  // namespace
}  // namespace ballast
