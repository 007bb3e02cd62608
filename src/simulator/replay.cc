#include "simulator/replay.h"

#include <algorithm>
#include <numeric>

#include "placement/planner.h"

namespace ballast {
namespace {

class Tally {
 public:
  Tally(std::string_view policy, int redundant, const StepModel& model)
      : model_(model), sums_{policy, redundant} {}

  // Replicas split their tokens evenly, unless there are `counts` to work the shares out from.
  void serve(const Placement& placement, const Loads& loads, const Loads* counts) {
    double ideal = 0;
    double peak = 0;
    for (size_t number = 0; number < loads.size(); ++number) {
      const LayerPlacement& layer = placement[number];
      const auto slowest = [&](ExpertCost cost, double total) {
        const Shares shares = counts ? share_tokens(layer, scaled_to((*counts)[number], total), cost)
                                     : even_shares(layer, loads[number].size());
        return std::ranges::max(rank_times(layer, scaled_to(loads[number], total), shares, cost));
      };
      const double total = std::accumulate(loads[number].begin(), loads[number].end(), 0.0);
      ideal += total / double(layer.size());
      peak += slowest({}, total);
      sums_.step_seconds += slowest(model_.cost, model_.routed_tokens) / model_.cost.least_tokens *
                            model_.expert_bytes / model_.read_bytes_per_second;
    }
    sums_.balancedness += peak == 0 ? 1 : std::min(1.0, ideal / peak);
    ++windows_;
  }

  void move(int copies) { sums_.moved_bytes += copies * model_.expert_bytes; }

  Outcome means() const {
    return {sums_.policy, sums_.redundant, sums_.balancedness / windows_, sums_.moved_bytes / windows_,
            sums_.step_seconds / windows_};
  }

 private:
  const StepModel& model_;
  Outcome sums_;
  int windows_ = 0;
};

Placement sorted(Placement placement) {
  sort_experts(placement);
  return placement;
}

}  // namespace

std::vector<Outcome> replay(std::span<const Loads> windows, const Cluster& cluster, const StepModel& model) {
  const int experts = static_cast<int>(windows[0][0].size());
  int redundant = -experts;
  for (const Cluster::Rank& rank : cluster.ranks) redundant += rank.slots;
  Tally none("no balancing", redundant, model);
  Tally greedy("greedy", redundant, model);
  Tally stale("Ballast, old shares", redundant, model);
  Tally ours("Ballast", redundant, model);

  const Placement fixed = initial_placement(make_topology(std::vector<LayerId>(windows[0].size()), experts,
                                                          static_cast<int>(cluster.ranks.size()), 0));
  Placement greedy_plan = sorted(plan_greedily(cluster, windows[0]).placement);
  Placement our_plan = plan_from_scratch(cluster, windows[0]).placement;
  for (size_t window = windows.size() == 1 ? 0 : 1; window < windows.size(); ++window) {
    const Loads& loads = windows[window];
    none.serve(fixed, loads, nullptr);
    greedy.serve(greedy_plan, loads, nullptr);
    stale.serve(our_plan, loads, &windows[window == 0 ? 0 : window - 1]);
    ours.serve(our_plan, loads, &loads);

    Placement next = sorted(plan_greedily(cluster, loads).placement);
    greedy.move(count_moves(greedy_plan, next));
    greedy_plan = std::move(next);
    PlacementPlan adjusted = replan(cluster, loads, our_plan);
    stale.move(adjusted.moves);
    ours.move(adjusted.moves);
    our_plan = std::move(adjusted.placement);
  }
  return {none.means(), greedy.means(), stale.means(), ours.means()};
}

}  // namespace ballast
