#include "engine/share_keeper.h"

#include <algorithm>
#include <utility>

namespace ballast {
namespace {

// About what a CPU multiplies in the time that it takes to read an expert.
constexpr ExpertCost kCost{.least_tokens = 16};
constexpr double kHalfLifeTokens = 2048;
// These keep the refreshing to a small part of any step.
constexpr double kLayersPerStep = 0.25;
constexpr double kLayersPerRow = 1.0 / 16;
constexpr double kMostLayers = 16;

}  // namespace

ShareKeeper::ShareKeeper(const Placement& placement, const Program& program, Exchange& exchange)
    : exchange_(exchange),
      experts_(program.experts_per_layer()),
      experts_per_token_(program.experts_per_token),
      placement_(placement.size()),
      has_replicas_(placement.size()),
      recent_(placement.size(), std::vector<double>(experts_)),
      pooled_tokens_(placement.size() * experts_) {
  for (Table& table : tables_) table.layers.resize(placement.size());
  for (size_t layer = 0; layer < placement.size(); ++layer)
    place({static_cast<ExpertLayerId>(layer), placement[layer]});
}

void ShareKeeper::place(const LayerChange& change) {
  const size_t layer = index(change.layer);
  placement_[layer] = change.placement;
  has_replicas_[layer] = std::cmp_greater(count_copies(change.placement), experts_);
  if (!has_replicas_[layer]) return;
  for (Table& table : tables_) share(table, layer);
}

std::span<const Shares> ShareKeeper::refresh(std::span<const StepSize> sizes, bool reads_prompt,
                                             std::span<const uint64_t> own_tokens) {
  Table& table = tables_[reads_prompt ? 1 : 0];
  table.rows = 0;
  for (const StepSize& size : sizes) table.rows += size.rows;
  table.credit = std::min(kMostLayers,
                          table.credit + kLayersPerStep + kLayersPerRow * table.rows / double(sizes.size()));

  std::vector<size_t> due;
  for (size_t seen = 0; seen < placement_.size() && table.credit >= 1; ++seen, --table.credit) {
    if (has_replicas_[table.next_layer]) due.push_back(table.next_layer);
    table.next_layer = (table.next_layer + 1) % placement_.size();
  }
  if (!due.empty()) pool_counts(due, own_tokens);
  for (const size_t layer : due) share(table, layer);
  return table.layers;
}

void ShareKeeper::pool_counts(std::span<const size_t> layers, std::span<const uint64_t> own_tokens) {
  std::vector<std::vector<uint64_t>> counts(exchange_.rank_count(),
                                            std::vector<uint64_t>(layers.size() * experts_));
  std::vector<uint64_t>& own = counts[index(exchange_.rank())];
  for (size_t at = 0; at < own.size(); ++at) {
    const size_t source = layers[at / experts_] * experts_ + at % experts_;
    own[at] = own_tokens[source] - std::exchange(pooled_tokens_[source], own_tokens[source]);
  }
  std::vector<Exchange::Transfer> transfers;
  for (auto& theirs : counts)
    transfers.push_back({std::as_bytes(std::span(own)), std::as_writable_bytes(std::span(theirs))});
  exchange_.all_to_all(transfers);

  for (size_t number = 0; number < layers.size(); ++number) {
    std::vector<uint64_t> added(experts_);
    for (const auto& theirs : counts) {
      std::ranges::transform(added, std::span(theirs).subspan(number * experts_), added.begin(), std::plus());
    }
    fade_and_add(recent_[layers[number]], added, kHalfLifeTokens * experts_per_token_);
  }
}

void ShareKeeper::share(Table& table, size_t layer) const {
  table.layers[layer] =
      share_tokens(placement_[layer], scaled_to(recent_[layer], table.rows * experts_per_token_), kCost);
}

}  // namespace ballast
