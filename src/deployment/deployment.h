#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "balancer/balancer.h"
#include "deployment/request_router.h"
#include "deployment/saver.h"
#include "deployment/supervisor.h"

namespace ballast {

// A model on its ranks, with the parts of the front end that talk to them. It knows tokens, not text.
class Deployment final : public Generator {
 public:
  struct Hooks {
    // Called on another thread if the ranks are lost for good.
    std::function<void()> on_failure = [] {};
    // Runs the ranks as threads. By default only a lone rank is one.
    RankMain in_threads;
    // Sees the balance whenever it is worth saving, beside the state file.
    std::function<void(const BalancerStatus&)> save_balance;
  };

  // Asks the hosts and makes the plan. Throws Error if it does not fit.
  Deployment(const EngineOptions& options, const std::filesystem::path& model_path, Hooks hooks);
  ~Deployment() override;

  // Begins to load.
  void start();
  void wait_until_ready(const std::function<void(double)>& on_progress = [](double) {}) const {
    roster_.wait_until_ready(on_progress);
  }
  void throw_if_failed() const { roster_.throw_if_closed(); }

  RequestId submit(Generation generation, std::optional<RankId> rank, OnToken on_token) override {
    return router_.submit(std::move(generation), rank, std::move(on_token));
  }
  void cancel(RequestId request) override { router_.cancel(request); }
  void allow(RequestId request, TokenMask mask) override { router_.allow(request, std::move(mask)); }
  ClusterStatus status() const override;

  const Model& model() const { return planner_.model(); }
  // With all hosts present.
  const Plan& plan() const { return plan_; }
  Balancer* balancer() { return balancer_.get(); }
  void draw_routes(Loads loads) { mailbox_.broadcast(command::DrawRoutes{std::move(loads)}); }

 private:
  void save_balance();

  const std::string state_file_;
  const Hooks hooks_;
  const Launch launch_;
  DeploymentPlanner planner_;
  std::optional<HostPool> hosts_;
  Plan plan_;
  Mailbox mailbox_;
  Roster roster_;
  WeightLedger ledger_;
  RequestRouter router_{mailbox_};
  std::unique_ptr<Balancer> balancer_;
  std::string saved_state_;
  Saver saver_;
  std::optional<Supervisor> supervisor_;
};

}  // namespace ballast
