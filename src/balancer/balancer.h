#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "balancer/load_tracker.h"
#include "balancer/migration.h"
#include "balancer/opportunist.h"

namespace ballast {

struct RebalanceRequest {
  std::optional<Placement> placement;  // to apply and pin; without one, the balancer plans and unpins
  bool dry_run = false;
  bool automatic = false;  // the balancer's own, which pins nothing
};

struct RebalanceResult {
  uint64_t epoch = 0;
  int moved = 0;
  double balancedness_before = 1;
  double balancedness_after = 1;
  double seconds = 0;
  bool automatic = false;
  std::string error;
};

struct BalancerStatus {
  uint64_t epoch = 0;  // counts the rebalances that changed the placement
  bool moving = false;
  bool pinned = false;
  Placement placement;
  double balancedness = 1;
  std::deque<RebalanceResult> history;
};

// Follows the loads and carries out rebalances, asked for or its own, one at a time.
// To it an expert is a number with a load.
// Any thread may call it.
class Balancer {
 public:
  struct Setup {
    Topology topology;
    Placement placement;
    bool pinned = false;
    int spare_slots = 0;  // on each rank: none, if balancing is off, or enough for any one layer
    int experts_per_token = 0;
  };
  // Must not call the balancer.
  using Done = std::function<void(const RebalanceResult&)>;

  Balancer(Setup setup, CommandSender& ranks);

  const Topology& topology() const { return topology_; }
  BalancerStatus status() const;
  std::vector<std::vector<uint64_t>> counts() const;

  // Throws Error if balancing is off or too many requests wait.
  void rebalance(RebalanceRequest request, Done done);

  void on_report(RankId rank, const Report& report);
  // Ends a move that is under way. The others wait until all ranks are ready again.
  void on_restart(const std::string& reason);

 private:
  struct Job {
    RebalanceRequest request;
    Done done;
  };
  struct Move {
    Placement before;
    Loads loads;
    Clock::time_point start;
  };

  RebalanceResult compare(const Placement& before, const Placement& after, const Loads& loads) const;
  void consider_moving(std::span<const uint64_t> counts);
  void work_off_jobs();
  void finish_move(const std::string& error);
  void answer(const RebalanceResult& result);

  Topology topology_;
  int spare_slots_;
  CommandSender& ranks_;
  mutable std::mutex mutex_;
  BalancerStatus state_;
  LoadTracker loads_;
  std::optional<Opportunist> opportunist_;
  int ready_ranks_ = 0;
  std::deque<Job> jobs_;  // the first is under way
  Move move_;
  std::optional<Migration> migration_;
  std::string failure_;  // of a rank
};

}  // namespace ballast
