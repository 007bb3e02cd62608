#include "balancer/opportunist.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "placement/planner.h"

namespace ballast {
namespace {

constexpr double kLeastWindowTokens = 2048;
constexpr double kLeastWindowCountsPerExpert = 64;
// Staging an expert takes a rank about as long as this many tokens through it do.
constexpr double kMoveTokens = 200;
// A gain is expected to last for this many windows.
constexpr double kPaybackWindows = 16;
constexpr double kLeastGain = 0.02;
constexpr double kLeastDeviations = 3;

}  // namespace

Placement plan_moves(const Topology& topology, const Loads& loads, const Placement& current) {
  Placement planned = replan(Cluster::even(topology.ranks, topology.copies), loads, current).placement;
  sort_experts(planned);
  return planned;
}

std::future<Placement> plan_moves_meanwhile(const Topology& topology, const Loads& loads,
                                            const Placement& current) {
  return std::async(std::launch::async, plan_moves, topology, loads, current);
}

Opportunist::Opportunist(Topology topology, int experts_per_token, StartPlan start_plan)
    : topology_(std::move(topology)),
      start_plan_(std::move(start_plan)),
      window_size_(
          std::max(kLeastWindowTokens * experts_per_token, kLeastWindowCountsPerExpert * topology_.experts)),
      window_(topology_.layers.size(), std::vector<double>(topology_.experts)) {}

std::optional<Opportunist::Proposal> Opportunist::observe(std::span<const uint64_t> counts,
                                                          const Placement& current) {
  for (size_t at = 0; at < counts.size(); ++at)
    window_[at / topology_.experts][at % topology_.experts] += double(counts[at]);
  if (std::reduce(window_[0].begin(), window_[0].end()) < window_size_) return {};
  // Even dropping an unfinished plan would wait for its thread.
  if (candidate_.valid() && candidate_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return {};

  std::optional<Placement> proved = base_ == current ? judge(current, candidate_.get()) : std::nullopt;
  base_ = proved.value_or(current);
  candidate_ = start_plan_(topology_, window_, base_);
  Loads judged_on = window_;
  for (auto& layer : window_) std::ranges::fill(layer, 0);
  return proved ? std::optional(Proposal{base_, std::move(judged_on)}) : std::nullopt;
}

// The plan must gain as a whole, or some of its many layers would always seem to by chance.
std::optional<Placement> Opportunist::judge(const Placement& current, const Placement& candidate) const {
  Placement chosen = current;
  double peaks = 0;
  double gains = 0;
  for (size_t layer = 0; layer < current.size(); ++layer) {
    const double peak = heaviest_load(current[layer], window_[layer]);
    const double gain = peak - heaviest_load(candidate[layer], window_[layer]);
    peaks += peak;
    gains += gain;
    // The ranks stage their moves at the same time.
    const double cost = kMoveTokens * count_moves({current[layer]}, {candidate[layer]}) / topology_.ranks;
    if (gain * kPaybackWindows > cost) chosen[layer] = candidate[layer];
  }
  if (chosen == current || gains < std::max(kLeastGain * peaks, kLeastDeviations * std::sqrt(peaks)))
    return {};
  return chosen;
}

}  // namespace ballast
