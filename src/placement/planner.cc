#include "placement/planner.h"

#include <climits>
#include <cmath>
#include <future>
#include <numeric>

#include "placement/checks.h"
#include "placement/search/budget.h"
#include "placement/search/layer_planner.h"

namespace ballast {
namespace {

using search::Board;
using search::LayerPlanner;
using search::Origin;

// One layer's loads as the search takes them. Without any, all experts count the same.
struct Layer {
  Layer(std::span<const double> loads, const search::Layout& layout) : fractions(loads.size()) {
    const double total = std::accumulate(loads.begin(), loads.end(), 0.0);
    ideal = total / layout.total_speed;
    for (size_t expert = 0; expert < loads.size(); ++expert) {
      fractions[expert] = static_cast<float>(total == 0 ? 1.0 / double(loads.size()) : loads[expert] / total);
    }
  }

  std::vector<float> fractions;
  double ideal;  // turns the search's times back into loads over speeds
};

LayerPlanner make_planner(const Cluster& cluster, const Loads& loads) {
  check_loads(loads);
  const int experts = static_cast<int>(loads[0].size());
  check_cluster(cluster, experts);
  return {cluster, experts};
}

// Calls work(layer) for each, on several threads if there is enough to do.
void for_layers(size_t layers, const LayerPlanner& planner, const std::function<void(size_t)>& work) {
  constexpr size_t kSlotsPerThread = 2000;
  constexpr size_t kMostThreads = 8;
  const size_t threads = std::min({layers * planner.layout().slot_count() / kSlotsPerThread, kMostThreads,
                                   size_t{std::thread::hardware_concurrency()}});
  std::atomic<size_t> next = 0;
  const auto work_off = [&] {
    for (size_t layer = next++; layer < layers; layer = next++) work(layer);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads) helpers.push_back(std::async(std::launch::async, work_off));
  work_off();
  for (auto& helper : helpers) helper.get();
}

// A plan of one layer.
PlacementPlan describe(const Layer& layer, const Board& board, float bound) {
  PlacementPlan plan{.placement = {LayerPlacement(board.layout().rank_count())},
                     .ideal = layer.ideal,
                     .bound = layer.ideal * std::min(bound, board.peak()),
                     .peak = layer.ideal * board.peak()};
  for (int rank = 0; rank < board.layout().rank_count(); ++rank) {
    std::vector<ExpertId>& held = plan.placement[0][rank];
    held.reserve(board.layout().slots(rank).size());
    for (const int slot : board.layout().slots(rank).each())
      held.push_back(static_cast<ExpertId>(board.expert(slot)));
  }
  return plan;
}

PlacementPlan plan_layers(const LayerPlanner& planner, const Loads& loads,
                          const std::function<PlacementPlan(size_t, const Layer&)>& plan_layer) {
  std::vector<PlacementPlan> parts(loads.size());
  for_layers(loads.size(), planner,
             [&](size_t number) { parts[number] = plan_layer(number, {loads[number], planner.layout()}); });
  PlacementPlan plan;
  for (PlacementPlan& part : parts) {
    plan.placement.push_back(std::move(part.placement[0]));
    plan.moves += part.moves;
    plan.ideal += part.ideal;
    plan.bound += part.bound;
    plan.peak += part.peak;
    plan.peak_before += part.peak_before;
  }
  return plan;
}

// What one layer's replan aims for, and may spend.
struct Task {
  float bound = 0;
  float goal = INFINITY;
  int max_moves = INT_MAX;
};

Task make_task(const LayerPlanner& planner, const Layer& layer, double tolerance) {
  const float bound = planner.bound(layer.fractions);
  if (layer.ideal == 0) return {bound};
  // Greedy packing is no yardstick for unequal ranks.
  const Board model = planner.layout().has_equal_ranks() ? planner.greedy(layer.fractions)
                                                         : planner.fresh(layer.fractions, bound);
  return {bound, model.peak() * (static_cast<float>(1 + tolerance) + search::kNoise)};
}

// Each layer's task, with its part of the budget. Without a budget there is nothing to settle beforehand.
std::vector<Task> share_budget(const LayerPlanner& planner, const Loads& loads, const Placement& current,
                               const Replanning& options) {
  if (!options.max_moves) return {};
  std::vector<Task> tasks(loads.size());
  std::vector<search::Offers> offers(loads.size());
  for_layers(loads.size(), planner, [&](size_t number) {
    const Layer layer(loads[number], planner.layout());
    tasks[number] = make_task(planner, layer, options.tolerance);
    const float goal = tasks[number].goal;
    planner.explore(layer.fractions, Origin(current[number], loads[number].size()), goal, true,
                    [&](const Board& board, int moves) {
                      const double peak = layer.ideal == 0 ? 0 : layer.ideal * std::max(board.peak(), goal);
                      double& lowest = offers[number].try_emplace(moves, peak).first->second;
                      lowest = std::min(lowest, peak);
                    });
  });
  const std::vector<int> granted = search::spend_moves(offers, *options.max_moves);
  for (size_t number = 0; number < tasks.size(); ++number) tasks[number].max_moves = granted[number];
  return tasks;
}

// Puts the experts that stay on a rank back in the slots that they had.
void keep_slots(std::vector<ExpertId>& held, std::span<const ExpertId> before) {
  if (std::ranges::equal(held, before)) return;
  for (size_t slot = 0; slot < std::min(held.size(), before.size()); ++slot) {
    const auto found = std::ranges::find(held, before[slot]);
    const auto place = static_cast<size_t>(found - held.begin());
    if (found != held.end() && (place > slot || before[place] != *found)) std::swap(held[slot], *found);
  }
}

}  // namespace

PlacementPlan plan_from_scratch(const Cluster& cluster, const Loads& loads) {
  const LayerPlanner planner = make_planner(cluster, loads);
  return plan_layers(planner, loads, [&](size_t, const Layer& layer) {
    const float bound = planner.bound(layer.fractions);
    return describe(layer, planner.fresh(layer.fractions, bound), bound);
  });
}

PlacementPlan plan_greedily(const Cluster& cluster, const Loads& loads) {
  const LayerPlanner planner = make_planner(cluster, loads);
  return plan_layers(planner, loads, [&](size_t, const Layer& layer) {
    return describe(layer, planner.greedy(layer.fractions), planner.bound(layer.fractions));
  });
}

PlacementPlan replan(const Cluster& cluster, const Loads& loads, const Placement& current,
                     const Replanning& options) {
  const LayerPlanner planner = make_planner(cluster, loads);
  check_current(current, cluster, loads);
  if (options.max_moves.value_or(0) < 0) refuse("max_moves is ", *options.max_moves, ", below 0");
  if (!std::isfinite(options.tolerance) || options.tolerance < 0)
    refuse("the tolerance is ", options.tolerance);

  const std::vector<Task> budgeted = share_budget(planner, loads, current, options);
  return plan_layers(planner, loads, [&](size_t number, const Layer& layer) {
    const Origin origin(current[number], loads[number].size());
    const Task task = budgeted.empty() ? make_task(planner, layer, options.tolerance) : budgeted[number];
    const Board board = planner.nearest(layer.fractions, origin, task.goal, task.max_moves);
    PlacementPlan plan = describe(layer, board, task.bound);
    for (size_t rank = 0; rank < cluster.ranks.size(); ++rank)
      keep_slots(plan.placement[0][rank], current[number][rank]);
    plan.moves = origin.moves(board);
    plan.peak_before = heaviest_load(current[number], loads[number], cluster);
    return plan;
  });
}

}  // namespace ballast
