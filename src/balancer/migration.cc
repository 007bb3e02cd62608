#include "balancer/migration.h"

#include <algorithm>

namespace ballast {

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
    if (transactions_.empty() || std::cmp_greater(std::ranges::max(staged), spare_slots)) {
      transactions_.emplace_back();
      std::ranges::fill(staged, 0);
      add_layer();
    }
    transactions_.back().push_back({static_cast<ExpertLayerId>(layer), target[layer]});
  }
  stage_next();
}

void Migration::stage_next() {
  awaited_ = current_.front().size();
  if (!finished()) ranks_.broadcast(command::Stage{transactions_.front()});
}

void Migration::on_staged(RankId rank, const std::string& error) {
  if (!error.empty() && error_.empty()) error_ = fmt::format("rank {}: {}", index(rank), error);
  if (--awaited_ != 0) return;
  if (error_.empty()) {
    awaited_ = current_.front().size();
    ranks_.broadcast(command::Commit{});
  } else {
    ranks_.broadcast(command::Abort{});
    transactions_.clear();
  }
}

void Migration::on_switched() {
  if (--awaited_ != 0) return;
  for (LayerChange& change : transactions_.front())
    current_[index(change.layer)] = std::move(change.placement);
  transactions_.pop_front();
  stage_next();
}

}  // namespace ballast
