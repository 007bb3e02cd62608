#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "app/deployment_plan.h"
#include "app/recovery.h"
#include "balancer/balancer.h"
#include "server/request_router.h"

namespace ballast {

// A model on its ranks, with the parts of the front end that talk to them. It knows tokens, not text.
class Deployment {
 public:
  struct Counters {
    double decode_steps = 0;
    double active_experts = 0;  // in those steps
    double step_seconds = 0;
    double sharing_seconds = 0;
  };

  // Starts loading. `on_failure` is called, on another thread, if a rank is lost and the
  // ranks cannot be started again.
  Deployment(Plan plan, int experts_per_token, std::function<void()> on_failure = [] {});
  ~Deployment() { ranks_.stop(); }

  // Shows a progress bar if standard error is a terminal.
  void wait_until_ready();
  void throw_if_failed() const;

  const Plan& plan() const { return plan_; }
  Generator& generator() { return router_; }
  Balancer* balancer() { return balancer_ ? &*balancer_ : nullptr; }
  std::vector<Counters> counters() const;  // by rank

 private:
  void on_report(RankId rank, Report& report);
  bool try_restart(RankId rank, report::Failed& failed);

  Plan plan_;
  std::function<void()> on_failure_;
  Recovery recovery_;
  RankGroup ranks_;
  RequestRouter router_;
  std::optional<Balancer> balancer_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<double> loaded_;  // the fraction, by rank
  int ready_ = 0;
  std::string failure_;
  std::vector<Counters> counters_;
};

}  // namespace ballast
