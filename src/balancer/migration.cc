#include "balancer/migration.h"

#include <algorithm>

namespace ballast {
namespace {

// A step waits while the tables of a transaction's layers switch.
constexpr size_t kMostLayers = 4;

}  // namespace

Migration::Migration(Placement& current, const Placement& target, const Loads& loads, int spare_slots,
                     CommandSender& ranks)
    : current_(current), ranks_(ranks) {
  std::vector<std::pair<double, size_t>> gains;
  for (size_t layer = 0; layer < target.size(); ++layer) {
    if (target[layer] == current[layer]) continue;
    gains.emplace_back(
        heaviest_load(current[layer], loads[layer]) - heaviest_load(target[layer], loads[layer]), layer);
  }
  std::ranges::sort(gains, std::greater());

  std::vector<size_t> staged(target.front().size());  // on each rank, in the last transaction
  for (const auto& [gain, layer] : gains) {
    const auto add_layer = [&] {
      for (size_t rank = 0; rank < staged.size(); ++rank)
        staged[rank] += arrivals(current[layer][rank], target[layer][rank]).size();
    };
    add_layer();
    if (transactions_.empty() || transactions_.back().size() == kMostLayers ||
        std::cmp_greater(std::ranges::max(staged), spare_slots)) {
      transactions_.emplace_back();
      std::ranges::fill(staged, 0);
      add_layer();
    }
    transactions_.back().push_back({static_cast<ExpertLayerId>(layer), target[layer]});
  }
  stage_next();
}

void Migration::await_all(bool switching) {
  switching_ = switching;
  for (size_t rank = 0; rank < current_.front().size(); ++rank) awaited_.insert(static_cast<RankId>(rank));
}

void Migration::stage_next() {
  await_all(false);
  if (!finished()) ranks_.broadcast(command::Stage{transactions_.front()});
}

void Migration::on_staged(RankId rank, const std::string& error) {
  if (!error.empty() && error_.empty()) error_ = fmt::format("rank {}: {}", index(rank), error);
  awaited_.erase(rank);
  if (!awaited_.empty()) return;
  if (error_.empty()) {
    await_all(true);
    ranks_.broadcast(command::Commit{});
  } else {
    ranks_.broadcast(command::Abort{});
    transactions_.clear();
  }
}

void Migration::on_switched(RankId rank) {
  awaited_.erase(rank);
  if (!awaited_.empty()) return;
  for (LayerChange& change : transactions_.front())
    current_[index(change.layer)] = std::move(change.placement);
  transactions_.pop_front();
  stage_next();
}

}  // namespace ballast
