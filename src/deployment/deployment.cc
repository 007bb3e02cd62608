#include "deployment/deployment.h"

#include "base/log.h"
#include "base/user_files.h"
#include "deployment/rank_main.h"
#include "deployment/state_file.h"

namespace ballast {
namespace {

Launch launch_for(const EngineOptions& options, RankMain in_threads) {
  // ZeroMQ aborts when it cannot open one.
  const size_t needed = 64 + 3 * options.ranks + 16 * options.hosts.size();
  if (const size_t allowed = raise_descriptor_limit(); needed > allowed)
    fail("{} rank(s) need {} open files, and the limit (ulimit -n) is {}", options.ranks, needed, allowed);

  Launch launch{options.hosts, options.timeouts, std::move(in_threads), options.master_address};
  if (options.hosts.empty()) {
    launch.call_back_to.clear();
    if (options.ranks == 1 && !launch.in_threads) launch.in_threads = rank_thread;
  } else if (launch.call_back_to.empty()) {
    launch.call_back_to = call_back_address(options.hosts);
  }
  return launch;
}

}  // namespace

Deployment::Deployment(const EngineOptions& options, const std::filesystem::path& model_path, Hooks hooks)
    : state_file_(options.state_file),
      hooks_(std::move(hooks)),
      launch_(launch_for(options, hooks_.in_threads)),
      planner_(options, model_path) {
  Balancer::Setup setup{.layout = planner_.first_layout(),
                        .experts_per_token = model().program.experts_per_token,
                        .enabled = options.eplb,
                        .on_moved = [this] { saver_.nudge(); }};
  const bool has_experts = !setup.layout.placement.empty();
  if (has_experts && !state_file_.empty()) restore_state(state_file_, setup);

  if (!options.hosts.empty()) {
    hosts_.emplace(launch_).survey(2 * options.timeouts.arrival());
    for (const auto& [name, reason] : hosts_->absent()) fail("host {}: {}", name, reason);
  }
  plan_ = planner_.plan_first(hosts_ ? hosts_->present() : this_host(options), setup.layout);
  check_fits(plan_);
  if (has_experts) balancer_ = std::make_unique<Balancer>(std::move(setup), mailbox_, ledger_);
}

Deployment::~Deployment() {
  supervisor_.reset();
  saver_.stop();
}

void Deployment::start() {
  if (balancer_ && (!state_file_.empty() || hooks_.save_balance)) saver_.start([this] { save_balance(); });
  supervisor_.emplace(Supervisor::Charges{planner_, hosts_ ? &*hosts_ : nullptr, mailbox_, roster_, ledger_,
                                          router_, balancer(), hooks_.on_failure},
                      launch_, plan_);
}

ClusterStatus Deployment::status() const {
  ClusterStatus status = roster_.status();
  status.held_requests = router_.held();
  return status;
}

void Deployment::save_balance() {
  const BalancerStatus status = balancer_->status();
  std::string state = state_as_text(status);
  if (state == saved_state_) return;
  if (!state_file_.empty()) write_file(state_file_, state);
  if (hooks_.save_balance) hooks_.save_balance(status);
  saved_state_ = std::move(state);
}

}  // namespace ballast
