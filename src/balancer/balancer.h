#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "balancer/load_tracker.h"
#include "balancer/migration.h"
#include "balancer/opportunist.h"
#include "balancer/weight_ledger.h"

namespace ballast {

// Where the experts are, and how much room they have.
struct ExpertLayout {
  Topology topology;
  Placement placement;
  bool pinned = false;
  int spare_slots = 0;  // on each rank: none, if balancing is off, or enough for any one layer
};

struct RebalanceRequest {
  std::optional<Placement> placement;  // to apply and pin; without one, the balancer plans and unpins
  std::optional<Loads> loads;          // to plan from, instead of the recent ones
  bool dry_run = false;
  bool automatic = false;  // the balancer's own, which pins nothing
};

struct RebalanceResult {
  uint64_t epoch = 0;
  int moved = 0;
  double balancedness_before = 1;
  double balancedness_after = 1;
  double seconds = 0;
  double switch_seconds = 0;  // the longest for which a step was held up
  uint64_t bytes = 0;         // read from the checkpoint
  double ended_at = 0;        // Unix time
  bool automatic = false;
  std::string error;
};

struct RebalanceTotals {
  uint64_t succeeded = 0;
  uint64_t failed = 0;
  uint64_t moved = 0;
  uint64_t bytes = 0;
  double seconds = 0;
};

struct BalancerStatus {
  enum class Phase { idle, staging, switching };

  ExpertLayout layout;
  std::optional<Placement> pinned_aside;  // while the ranks are not as many as it is for
  uint64_t epoch = 0;                     // counts the changes of placement
  std::deque<RebalanceResult> history;
  RebalanceTotals totals;
  Phase phase = Phase::idle;
  std::set<RankId> awaited;
  SeenLoads loads;
  double balancedness = 1;
};

// Follows the loads and carries out rebalances, asked for or its own, one at a time.
// To it an expert is a number with a load.
// Any thread may call it. Its callbacks must not.
class Balancer {
 public:
  struct Setup {
    ExpertLayout layout;
    std::optional<Placement> pinned_aside;
    SeenLoads earlier_loads;
    int experts_per_token = 0;
    bool enabled = true;
    std::function<void()> on_moved = [] {};
  };
  using Done = std::function<void(const RebalanceResult&)>;

  // It begins paused. The ledger is used only within on_report().
  Balancer(Setup setup, CommandSender& ranks, WeightLedger& ledger);

  bool is_enabled() const { return enabled_; }
  BalancerStatus status() const;
  Counts counts_of(RankId rank) const;

  // Throws Error if balancing is off or too many requests wait.
  void rebalance(RebalanceRequest request, Done done);

  void on_report(RankId rank, const Report& report);

  // Fails a move that is under way. The others wait for resume().
  void pause(const std::string& reason);
  // The same, but until resume() the others fail too.
  void refuse_all(const std::string& reason);
  // While paused: the placement with which ranks should start. If they are as many as before, it is the same.
  Placement fit_to(const ExpertLayout& layout);
  void resume();

 private:
  struct Job {
    RebalanceRequest request;
    Done done;
    // Made by the caller, so that no token waits for it. It holds if the placement is still `planned_from`.
    Placement plan;
    Placement planned_from;
  };
  struct Move {
    Placement before;
    Loads loads;
    Clock::time_point start;
    uint64_t bytes = 0;
    double switch_seconds = 0;
  };

  RebalanceResult compare(const Placement& after) const;
  void watch_afresh();
  void consider_moving(std::span<const uint64_t> counts);
  void work_off_jobs();
  void begin_job(const Job& job);
  void finish_move(const std::string& error);
  void record(const RebalanceResult& result);
  void answer(const RebalanceResult& result);

  const bool enabled_;
  const int experts_per_token_;
  const std::function<void()> on_moved_;
  CommandSender& ranks_;
  WeightLedger& ledger_;

  mutable std::mutex mutex_;
  BalancerStatus state_;
  LoadTracker loads_;
  std::unique_ptr<Opportunist> opportunist_;
  Clock::duration rest_after_failure_{};
  Clock::time_point resting_until_;
  bool paused_ = true;
  std::string refusal_;   // from refuse_all()
  std::deque<Job> jobs_;  // the first is under way
  Move move_;
  std::optional<Migration> migration_;
};

// An even placement for these loads, with no regard to any other.
Placement plan_afresh(const Topology& topology, const Loads& loads);

}  // namespace ballast
