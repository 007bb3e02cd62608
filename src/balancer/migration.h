#pragma once

#include <deque>
#include <set>

#include "cluster/mailbox.h"

namespace ballast {

// Takes the ranks from one placement to another in a series of transactions, most useful first. Each fits
// the ranks' spare slots, and either commits on all of them or changes nothing.
class Migration {
 public:
  // Starts at once. `current` is kept up to date.
  Migration(Placement& current, const Placement& target, const Loads& loads, int spare_slots,
            CommandSender& ranks);

  void on_staged(RankId rank, const std::string& error);
  void on_switched(RankId rank);

  bool finished() const { return transactions_.empty(); }
  const std::string& error() const { return error_; }
  bool is_switching() const { return switching_; }
  const std::set<RankId>& awaited() const { return awaited_; }

 private:
  void stage_next();
  void await_all(bool switching);

  Placement& current_;
  CommandSender& ranks_;
  std::deque<std::vector<LayerChange>> transactions_;  // the first is under way
  bool switching_ = false;
  std::set<RankId> awaited_;
  std::string error_;
};

}  // namespace ballast
