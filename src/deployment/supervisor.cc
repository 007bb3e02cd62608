#include "deployment/supervisor.h"

#include "base/log.h"

namespace ballast {

Supervisor::Supervisor(Charges charges, Launch launch, Plan plan)
    : charges_(std::move(charges)), launch_(std::move(launch)), plan_(std::move(plan)) {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { charges_.mailbox.ring(); });
    try {
      run(stop);
    } catch (const std::exception& error) {
      charges_.roster.close(error.what());
      charges_.router.close(error.what());
      if (charges_.balancer != nullptr) charges_.balancer->refuse_all(error.what());
      charges_.on_failure();
    }
  });
}

void Supervisor::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const std::optional<Loss> loss = run_group(stop);
    charges_.mailbox.take();
    if (next_plan_) plan_ = *std::exchange(next_plan_, {});
    if (loss && charges_.hosts != nullptr) wait_for_hosts(stop);
  }
}

std::optional<Loss> Supervisor::run_group(const std::stop_token& stop) {
  if (charges_.balancer != nullptr) plan_.setup.placement = charges_.balancer->fit_to(plan_.experts);
  if (charges_.hosts != nullptr) charges_.hosts->use_only(plan_.hosts);
  launch_.hosts.assign(plan_.hosts.begin(), plan_.hosts.end());
  charges_.roster.expect(plan_);
  roll_call_ = {};

  RankGroup group(launch_);
  while (!stop.stop_requested()) {
    std::optional<Loss> loss = group.relay(charges_.mailbox, [&](RankId rank, Report& report) {
      if (!roll_call_.fault) on_report(rank, report);
    });
    if (roll_call_.fault) loss = roll_call_.fault;
    if (loss) {
      on_loss(*loss);
      return loss;
    }
    charges_.roster.note_silence([&](RankId rank) { return group.is_silent(rank); });
    if (all_ready() && find_better_plan()) break;
  }
  return {};
}

void Supervisor::on_report(RankId rank, Report& report) {
  if (auto* tokens = std::get_if<report::Tokens>(&report)) return charges_.router.pass_on(*tokens);
  if (charges_.balancer != nullptr) charges_.balancer->on_report(rank, report);
  charges_.roster.note(rank, report);
  if (const auto* ready = std::get_if<report::Ready>(&report)) on_ready(rank, *ready);
  if (std::holds_alternative<report::Hello>(report)) {
    RankSetup setup = plan_.setup;
    setup.seat = plan_.seats[index(rank)];
    charges_.mailbox.send(rank, std::move(setup));
  }
}

void Supervisor::on_ready(RankId rank, const report::Ready& ready) {
  if (std::string fault = check_weights(plan_.seats[index(rank)], ready); !fault.empty()) {
    roll_call_.fault = Loss{rank, std::move(fault)};
    return;
  }
  ++roll_call_.ready_ranks;
  if (all_ready()) resume();
}

std::string Supervisor::check_weights(const Seat& seat, const report::Ready& ready) {
  auto& [parts, hash] = roll_call_.dense_copies[seat.dense_copy.offset];
  hash += ready.dense_hash;
  std::string fault;
  if (++parts == seat.dense_copy.parts) {
    fault = charges_.ledger.check_dense(hash, plan_.hosts[seat.host].name);
    roll_call_.dense_copies.erase(seat.dense_copy.offset);
  }
  return fault.empty() ? charges_.ledger.check(ready.experts, plan_.experts.topology.layers) : fault;
}

void Supervisor::resume() {
  if (charges_.roster.has_served()) log_info("serving again, on {} rank(s)", plan_.seats.size());
  failed_starts_ = 0;
  if (charges_.hosts != nullptr) charges_.hosts->forgive(plan_.hosts);
  const RankSetup& setup = plan_.setup;
  charges_.router.resume(setup.capacity.ranks, setup.rules.prefix_cache ? setup.capacity.pages : 0);
  if (charges_.balancer != nullptr) charges_.balancer->resume();
  charges_.roster.note_serving();
}

bool Supervisor::find_better_plan() {
  if (charges_.hosts == nullptr) return false;
  const bool returned = charges_.hosts->keep_asking(HostPool::Whom::absent);
  charges_.roster.note_absent(charges_.hosts->absent());
  if (!returned) return false;
  try {
    Plan plan = charges_.planner.plan_again(charges_.hosts->present());
    if (plan.seats.size() <= plan_.seats.size()) return false;
    next_plan_ = std::move(plan);
  } catch (const Error&) {
    return false;
  }
  const std::string reason = "a host is back, and the ranks are starting again";
  log_info("{}", reason);
  pause(reason, false);
  charges_.roster.note_trouble(reason);
  return true;
}

void Supervisor::pause(const std::string& reason, bool lost) {
  charges_.router.pause(lost);
  if (charges_.balancer != nullptr) charges_.balancer->pause(reason);
}

void Supervisor::on_loss(const Loss& loss) {
  constexpr int kMostFailedStarts = 3;
  const Host* const host = loss.rank ? &plan_.hosts[plan_.seats[index(*loss.rank)].host] : nullptr;
  const std::string who = host == nullptr ? "the group"
                          : charges_.hosts == nullptr
                              ? fmt::format("rank {}", index(*loss.rank))
                              : fmt::format("rank {} on {}", index(*loss.rank), host->name);
  // Threads cannot be killed.
  if (!charges_.roster.has_served() || launch_.in_threads) fail("{}: {}", who, loss.reason);

  const std::string description = fmt::format("{} was lost: {}", who, loss.reason);
  const bool was_starting = !all_ready();
  charges_.roster.note_loss(loss, description);
  pause(description, true);
  if (was_starting) charges_.router.expire(Clock::now() - launch_.timeouts.arrival(), description);
  if (was_starting && charges_.hosts != nullptr && host != nullptr) {
    charges_.hosts->set_aside(host->name, loss.reason);
  } else if (was_starting && ++failed_starts_ == kMostFailedStarts) {
    fail("the ranks have failed to start {} times in a row; {}", kMostFailedStarts, description);
  }
  log_error("{}; starting the ranks again", description);
}

void Supervisor::wait_for_hosts(const std::stop_token& stop) {
  HostPool& hosts = *charges_.hosts;
  const Timeouts& timeouts = launch_.timeouts;
  hosts.survey(timeouts.silence, stop);
  for (bool logged = false; !stop.stop_requested();) {
    charges_.roster.note_absent(hosts.absent());
    try {
      plan_ = charges_.planner.plan_again(hosts.present());
      return;
    } catch (const Error& error) {
      const std::string trouble =
          hosts.present().empty()
              ? fmt::format("no host can be used; {}: {}", hosts.absent()[0].name, hosts.absent()[0].reason)
              : fmt::format("the hosts that answer cannot hold the model: {}", error.what());
      if (!std::exchange(logged, true)) log_error("{}; waiting for more", trouble);
      charges_.roster.note_trouble(trouble);
      charges_.router.expire(Clock::now() - timeouts.arrival(), trouble);
      if (charges_.balancer != nullptr) charges_.balancer->refuse_all(trouble);
    }
    for (const auto next = Clock::now() + timeouts.silence;
         Clock::now() < next && !stop.stop_requested() && !hosts.keep_asking(HostPool::Whom::all);)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace ballast
