#include "app/deployment.h"

#include <indicators/progress_bar.hpp>
#include <numeric>

#include "app/rank_main.h"
#include "base/log.h"
#include "base/overloaded.h"

namespace ballast {

Deployment::Deployment(Plan plan, int experts_per_token, std::function<void()> on_failure)
    : plan_(std::move(plan)),
      on_failure_(std::move(on_failure)),
      recovery_(plan_.setup.model.path),
      ranks_(plan_.topology.ranks),
      router_(plan_.topology.ranks, ranks_),
      loaded_(plan_.topology.ranks),
      counters_(plan_.topology.ranks) {
  check_fits(plan_);
  if (!plan_.topology.layers.empty()) {
    balancer_.emplace(Balancer::Setup{plan_.topology, plan_.setup.placement, plan_.pinned, plan_.spare_slots,
                                      experts_per_token},
                      ranks_);
  }
  ranks_.start(rank_main, [this](RankId rank, Report& report) { on_report(rank, report); });
}

bool Deployment::try_restart(RankId rank, report::Failed& failed) {
  // A lone rank is a thread of this process.
  if (failed.is_final || plan_.topology.ranks == 1 || !recovery_.has_served() || !failure_.empty())
    return false;
  if (const std::string obstacle = recovery_.obstacle(); !obstacle.empty()) {
    failed.reason += "; no restart, because " + obstacle;
    return false;
  }
  const std::string reason = fmt::format("rank {} was lost: {}", index(rank), failed.reason);
  log_error("{}; starting the ranks again", reason);
  router_.on_restart();
  if (balancer_) balancer_->on_restart(reason);
  ranks_.restart();
  const std::scoped_lock lock(mutex_);
  ready_ = 0;
  return true;
}

void Deployment::on_report(RankId rank, Report& report) {
  if (auto* failed = std::get_if<report::Failed>(&report); failed && try_restart(rank, *failed)) return;
  if (balancer_) balancer_->on_report(rank, report);
  const Overloaded note{[&](const report::Hello&) {
                          RankSetup setup = plan_.setup;
                          if (balancer_) setup.placement = balancer_->status().placement;
                          setup.cores = cores_of(plan_, rank);
                          setup.dense_copy = plan_.dense_copies[index(rank)];
                          ranks_.send(rank, std::move(setup));
                        },
                        [&](const report::Loading& loading) { loaded_[index(rank)] = loading.fraction; },
                        [&](const report::Ready&) {
                          loaded_[index(rank)] = 1;
                          if (++ready_ == plan_.topology.ranks) recovery_.on_all_ready();
                        },
                        [&](const report::Work& work) {
                          counters_[index(rank)].decode_steps += work.decode_steps;
                          counters_[index(rank)].active_experts += work.active_experts;
                          counters_[index(rank)].step_seconds += work.step_seconds;
                          counters_[index(rank)].sharing_seconds += work.sharing_seconds;
                        },
                        [&](const report::Failed& failed) {
                          if (failure_.empty())
                            failure_ = fmt::format("rank {}: {}", index(rank), failed.reason);
                          on_failure_();
                        },
                        [](const auto&) {}};
  router_.on_report(rank, report);
  const std::scoped_lock lock(mutex_);
  std::visit(note, report);
  changed_.notify_all();
}

void Deployment::wait_until_ready() {
  namespace option = indicators::option;
  indicators::ProgressBar bar{option::BarWidth{40}, option::PrefixText{"Loading "},
                              option::ShowPercentage{true}, option::Stream{std::cerr}};
  const bool shown = isatty(STDERR_FILENO) != 0;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] {
    const double fraction = std::reduce(loaded_.begin(), loaded_.end()) / plan_.topology.ranks;
    if (shown && !bar.is_completed()) bar.set_progress(static_cast<size_t>(100 * fraction));
    return ready_ == plan_.topology.ranks || !failure_.empty();
  });
  if (shown && !bar.is_completed()) bar.mark_as_completed();
  lock.unlock();
  throw_if_failed();
}

void Deployment::throw_if_failed() const {
  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) throw Error(failure_);
}

std::vector<Deployment::Counters> Deployment::counters() const {
  const std::scoped_lock lock(mutex_);
  return counters_;
}

}  // namespace ballast
