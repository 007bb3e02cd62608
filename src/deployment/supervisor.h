#pragma once

#include <thread>

#include "balancer/balancer.h"
#include "deployment/host_pool.h"
#include "deployment/request_router.h"
#include "deployment/roster.h"

namespace ballast {

// The thread that starts the ranks and relays their reports. There is one way to recover, whether a rank is
// lost or a host is back: end all ranks, and start others on the hosts that answer.
class Supervisor {
 public:
  struct Charges {
    const DeploymentPlanner& planner;
    HostPool* hosts;  // null if all ranks are on this host
    Mailbox& mailbox;
    Roster& roster;
    WeightLedger& ledger;
    RequestRouter& router;
    Balancer* balancer;  // null for a model without experts
    std::function<void()> on_failure;
  };

  Supervisor(Charges charges, Launch launch, Plan plan);

 private:
  // What the running group has reported of its loading.
  struct RollCall {
    size_t ready_ranks = 0;
    std::map<size_t, std::pair<int, uint64_t>> dense_copies;  // by offset: the parts so far, and their hash
    std::optional<Loss> fault;
  };

  bool all_ready() const { return roll_call_.ready_ranks == plan_.seats.size(); }
  void run(const std::stop_token& stop);
  // Until a rank is lost, a better plan has been found, or it is time to stop.
  std::optional<Loss> run_group(const std::stop_token& stop);
  void on_report(RankId rank, Report& report);
  void on_ready(RankId rank, const report::Ready& ready);
  // Returns the fault, or "".
  std::string check_weights(const Seat& seat, const report::Ready& ready);
  void resume();
  bool find_better_plan();
  void pause(const std::string& reason, bool lost);
  // Throws if there is no point in going on.
  void on_loss(const Loss& loss);
  void wait_for_hosts(const std::stop_token& stop);

  Charges charges_;
  Launch launch_;
  Plan plan_;
  std::optional<Plan> next_plan_;
  int failed_starts_ = 0;  // in a row
  RollCall roll_call_;
  std::jthread thread_;
};

}  // namespace ballast
