#include "balancer/load_tracker.h"

#include <cmath>
#include <numeric>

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
    const double tokens = static_cast<double>(std::reduce(added.begin(), added.end())) / experts_per_token_;
    const double fading = std::exp2(-tokens / kHalfLifeTokens);
    for (size_t expert = 0; expert < added.size(); ++expert) {
      totals_[layer][expert] += added[expert];
      recent_[layer][expert] = recent_[layer][expert] * fading + static_cast<double>(added[expert]);
    }
  }
}

}  // namespace ballast
