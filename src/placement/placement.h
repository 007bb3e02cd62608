#pragma once

#include <span>
#include <vector>

#include "base/ids.h"
#include "placement/cluster.h"

namespace ballast {

// An empty slot, which only the planner accepts.
inline constexpr auto kNoExpert = static_cast<ExpertId>(-1);

// The experts on each rank. A server keeps them ascending, and has every expert on at least one rank.
using LayerPlacement = std::vector<std::vector<ExpertId>>;
// These two have an entry for each layer that has experts.
using Placement = std::vector<LayerPlacement>;
using Loads = std::vector<std::vector<double>>;

// What there is to place, and where.
struct Topology {
  std::vector<LayerId> layers;
  int experts = 0;
  int ranks = 1;
  int copies = 0;      // of experts in each layer, replicas included
  int rank_slots = 0;  // the most that a rank may hold of one layer
};

// Redundant copies beyond one on every rank are dropped.
Topology make_topology(std::vector<LayerId> layers, int experts, int ranks, int redundant);

// Consecutive experts on each rank, and then replicas of the first ones.
Placement initial_placement(const Topology& topology);

void sort_experts(Placement& placement);

int count_copies(const LayerPlacement& layer);

// The ranks that hold each expert.
std::vector<std::vector<RankId>> holders(const LayerPlacement& layer, size_t experts);

// Those in `to` that are not in `from`.
std::vector<ExpertId> arrivals(std::span<const ExpertId> from, std::span<const ExpertId> to);
int count_moves(const Placement& from, const Placement& to);

// The same proportions, with this sum, unless they are all zero.
std::vector<double> scaled_to(std::span<const double> loads, double total);

// Adds counts to `recent`, which fades by half for every `half_life` of them.
void fade_and_add(std::span<double> recent, std::span<const uint64_t> counts, double half_life);

// An expert's replicas share its load evenly.
std::vector<double> rank_loads(const LayerPlacement& layer, std::span<const double> loads);
// Over its rank's speed, if the cluster is given.
double heaviest_load(const LayerPlacement& layer, std::span<const double> loads, const Cluster& cluster = {});

// The mean rank's load over the heaviest's, each summed over the layers: 1 is perfect.
double balancedness(const Placement& placement, const Loads& loads);

}  // namespace ballast
