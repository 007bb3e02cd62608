#include "placement/placement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/numbers.h"

namespace ballast {

Cluster Cluster::even(int ranks, int slots) {
  Cluster cluster;
  for (int64_t rank = 0; rank < ranks; ++rank) {
    cluster.ranks.push_back(
        {static_cast<int>(divide_up(slots * (rank + 1), ranks) - divide_up(slots * rank, ranks))});
  }
  return cluster;
}

Topology make_topology(std::vector<LayerId> layers, int experts, int ranks, int redundant) {
  const int copies = experts + std::min(redundant, experts * (ranks - 1));
  return {std::move(layers), experts, ranks, copies, divide_up(copies, ranks)};
}

Placement initial_placement(const Topology& topology) {
  LayerPlacement layer(topology.ranks);
  const Cluster cluster = Cluster::even(topology.ranks, topology.copies);
  int copy = 0;
  for (int rank = 0; rank < topology.ranks; ++rank) {
    for (const int end = copy + cluster.ranks[rank].slots; copy < end; ++copy) {
      layer[rank].push_back(static_cast<ExpertId>(copy % topology.experts));
    }
    std::ranges::sort(layer[rank]);
  }
  return {topology.layers.size(), layer};
}

void sort_experts(Placement& placement) {
  for (LayerPlacement& layer : placement) {
    for (auto& held : layer) std::ranges::sort(held);
  }
}

int count_copies(const LayerPlacement& layer) {
  size_t copies = 0;
  for (const auto& held : layer) copies += held.size();
  return static_cast<int>(copies);
}

std::vector<std::vector<RankId>> holders(const LayerPlacement& layer, size_t experts) {
  std::vector<std::vector<RankId>> ranks(experts);
  for (size_t rank = 0; rank < layer.size(); ++rank) {
    for (const ExpertId expert : layer[rank]) ranks[index(expert)].push_back(static_cast<RankId>(rank));
  }
  return ranks;
}

std::vector<ExpertId> arrivals(std::span<const ExpertId> from, std::span<const ExpertId> to) {
  std::vector<ExpertId> added;
  std::ranges::set_difference(to, from, std::back_inserter(added));
  return added;
}

int count_moves(const Placement& from, const Placement& to) {
  size_t moves = 0;
  for (size_t layer = 0; layer < to.size(); ++layer) {
    for (size_t rank = 0; rank < to[layer].size(); ++rank)
      moves += arrivals(from[layer][rank], to[layer][rank]).size();
  }
  return static_cast<int>(moves);
}

std::vector<double> scaled_to(std::span<const double> loads, double total) {
  const double sum = std::accumulate(loads.begin(), loads.end(), 0.0);
  std::vector<double> scaled(loads.begin(), loads.end());
  for (double& load : scaled) load = sum == 0 ? 0 : load / sum * total;
  return scaled;
}

void fade_and_add(std::span<double> recent, std::span<const uint64_t> counts, double half_life) {
  const double fading =
      std::exp2(-static_cast<double>(std::reduce(counts.begin(), counts.end())) / half_life);
  for (size_t expert = 0; expert < recent.size(); ++expert)
    recent[expert] = recent[expert] * fading + static_cast<double>(counts[expert]);
}

std::vector<double> rank_loads(const LayerPlacement& layer, std::span<const double> loads) {
  std::vector<int> replicas(loads.size());
  for (const auto& experts : layer) {
    for (const ExpertId expert : experts) {
      if (expert != kNoExpert) ++replicas[index(expert)];
    }
  }
  std::vector<double> totals(layer.size());
  for (size_t rank = 0; rank < layer.size(); ++rank) {
    for (const ExpertId expert : layer[rank]) {
      if (expert != kNoExpert) totals[rank] += loads[index(expert)] / replicas[index(expert)];
    }
  }
  return totals;
}

double heaviest_load(const LayerPlacement& layer, std::span<const double> loads, const Cluster& cluster) {
  const std::vector<double> totals = rank_loads(layer, loads);
  double heaviest = 0;
  for (size_t rank = 0; rank < totals.size(); ++rank) {
    if (totals[rank] != 0) heaviest = std::max(heaviest, totals[rank] / cluster.speed(rank));
  }
  return heaviest;
}

double balancedness(const Placement& placement, const Loads& loads) {
  double mean = 0;
  double heaviest = 0;
  for (size_t layer = 0; layer < placement.size(); ++layer) {
    mean +=
        std::reduce(loads[layer].begin(), loads[layer].end()) / static_cast<double>(placement[layer].size());
    heaviest += heaviest_load(placement[layer], loads[layer]);
  }
  return heaviest == 0 ? 1 : std::min(1.0, mean / heaviest);
}

}  // namespace ballast
