#include "balancer/load_tracker.h"

#include <algorithm>

namespace ballast {
namespace {

// Loads fade with traffic rather than with time, so that an idle server forgets nothing.
constexpr double kHalfLifeTokens = 32768;

}  // namespace

LoadTracker::LoadTracker(const Topology& topology, int experts_per_token, SeenLoads earlier)
    : experts_per_token_(experts_per_token),
      zeros_(topology.layers.size(), std::vector<uint64_t>(topology.experts)),
      seen_(std::move(earlier)) {
  if (seen_.totals.empty()) seen_ = {zeros_, Loads(zeros_.size(), std::vector<double>(topology.experts))};
}

void LoadTracker::add(RankId rank, std::span<const uint64_t> counts) {
  if (by_rank_.size() <= index(rank)) by_rank_.resize(index(rank) + 1, zeros_);
  for (size_t layer = 0; layer < zeros_.size(); ++layer) {
    const auto added = counts.subspan(layer * zeros_[layer].size(), zeros_[layer].size());
    for (Counts* totals : {&seen_.totals, &by_rank_[index(rank)]})
      std::ranges::transform((*totals)[layer], added, (*totals)[layer].begin(), std::plus());
    fade_and_add(seen_.recent[layer], added, kHalfLifeTokens * experts_per_token_);
  }
}

Counts LoadTracker::totals_of(RankId rank) const {
  return index(rank) < by_rank_.size() ? by_rank_[index(rank)] : zeros_;
}

}  // namespace ballast
