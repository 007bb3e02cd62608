#pragma once

#include <deque>

#include "cluster/rank_group.h"

namespace ballast {

// Takes the ranks from one placement to another in a series of transactions, most useful first. Each fits
// the ranks' spare slots, and either commits on all of them or changes nothing.
class Migration {
 public:
  // Starts at once. `current` is kept up to date.
  Migration(Placement& current, const Placement& target, const Loads& loads, int spare_slots,
            CommandSender& ranks);

  void on_staged(RankId rank, const std::string& error);
  void on_switched();

  bool finished() const { return transactions_.empty(); }
  const std::string& error() const { return error_; }

 private:
  void stage_next();

  Placement& current_;
  CommandSender& ranks_;
  std::deque<std::vector<LayerChange>> transactions_;  // the first is under way
  size_t awaited_ = 0;                                 // reports
  std::string error_;
};

}  // namespace ballast
