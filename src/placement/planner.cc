#include "placement/planner.h"

#include <algorithm>
#include <numeric>

namespace ballast {
namespace {

// Less than this share of the heaviest rank's load is not worth moving weights for.
constexpr double kLeastGain = 0.001;

std::vector<int> sequence(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

LayerPlacement plan_layer(const Topology& topology, std::span<const double> loads) {
  std::vector<int> experts = sequence(topology.experts);
  std::vector<int> replicas(topology.experts, 1);
  const auto share = [&](int expert) { return loads[expert] / replicas[expert]; };
  for (int copy = topology.experts; copy < topology.copies; ++copy) {
    ++replicas[std::ranges::max(
        experts, {}, [&](int each) { return replicas[each] < topology.ranks ? share(each) : -1; })];
  }
  std::ranges::stable_sort(experts, std::greater(), share);

  LayerPlacement layer(topology.ranks);
  std::vector<double> totals(topology.ranks);
  std::vector<int> open_ranks = sequence(topology.ranks);
  for (const int expert : experts) {
    std::ranges::stable_sort(open_ranks, {}, [&](int rank) { return totals[rank]; });
    const int count = std::min<int>(replicas[expert], open_ranks.size());
    for (const int rank : std::span(open_ranks).first(count)) {
      layer[rank].push_back(static_cast<ExpertId>(expert));
      totals[rank] += loads[expert] / count;
    }
    std::erase_if(open_ranks, [&](int rank) { return std::ssize(layer[rank]) == topology.rank_slots; });
  }
  for (auto& held : layer) std::ranges::sort(held);
  return layer;
}

}  // namespace

Placement plan_placement(const Topology& topology, const Loads& loads, const Placement& current) {
  Placement planned = current;
  for (size_t layer = 0; layer < current.size(); ++layer) {
    LayerPlacement fresh = plan_layer(topology, loads[layer]);
    if (heaviest_load(fresh, loads[layer]) < (1 - kLeastGain) * heaviest_load(current[layer], loads[layer])) {
      planned[layer] = std::move(fresh);
    }
  }
  return planned;
}

}  // namespace ballast
