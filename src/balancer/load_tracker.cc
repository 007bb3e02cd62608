#include "balancer/load_tracker.h"

#include <algorithm>

namespace ballast {
namespace {

// Loads fade with traffic rather than with time, so that an idle server forgets nothing.
constexpr double kHalfLifeTokens = 32768;

}  // namespace

LoadTracker::LoadTracker(const Topology& topology, int experts_per_token)
    : experts_per_token_(experts_per_token),
      totals_(topology.layers.size(), std::vector<uint64_t>(topology.experts)),
      recent_(topology.layers.size(), std::vector<double>(topology.experts)) {}

void LoadTracker::add(std::span<const uint64_t> counts) {
  for (size_t layer = 0; layer < totals_.size(); ++layer) {
    const auto added = counts.subspan(layer * totals_[layer].size(), totals_[layer].size());
    std::ranges::transform(totals_[layer], added, totals_[layer].begin(), std::plus());
    fade_and_add(recent_[layer], added, kHalfLifeTokens * experts_per_token_);
  }
}

}  // namespace ballast
