#include "balancer/balancer.h"

#include <algorithm>

#include "base/log.h"
#include "placement/planner.h"

namespace ballast {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostWaiting = 64;
constexpr size_t kHistoryLength = 32;

bool fits(const Placement& placement, const Topology& topology) {
  return std::ranges::all_of(placement, [&](const LayerPlacement& layer) {
    return std::ssize(layer) == topology.ranks && std::ranges::all_of(layer, [&](const auto& held) {
             return std::ssize(held) <= topology.rank_slots;
           });
  });
}

}  // namespace

Placement plan_afresh(const Topology& topology, const Loads& loads) {
  Placement planned = plan_from_scratch(Cluster::even(topology.ranks, topology.copies), loads).placement;
  sort_experts(planned);
  return planned;
}

Balancer::Balancer(Setup setup, CommandSender& ranks, WeightLedger& ledger)
    : enabled_(setup.enabled),
      experts_per_token_(setup.experts_per_token),
      on_moved_(std::move(setup.on_moved)),
      ranks_(ranks),
      ledger_(ledger),
      state_{.layout = std::move(setup.layout), .pinned_aside = std::move(setup.pinned_aside)},
      loads_(state_.layout.topology, experts_per_token_, std::move(setup.earlier_loads)) {
  watch_afresh();
}

BalancerStatus Balancer::status() const {
  std::unique_lock lock(mutex_);
  BalancerStatus status = state_;
  if (migration_) {
    using enum BalancerStatus::Phase;
    status.phase = migration_->is_switching() ? switching : staging;
    status.awaited = migration_->awaited();
  }
  status.loads = loads_.seen();
  lock.unlock();
  status.balancedness = balancedness(status.layout.placement, status.loads.recent);
  return status;
}

Counts Balancer::counts_of(RankId rank) const {
  const std::scoped_lock lock(mutex_);
  return loads_.totals_of(rank);
}

void Balancer::rebalance(RebalanceRequest request, Done done) {
  Job job{std::move(request), std::move(done)};
  if (!job.request.placement) {
    const BalancerStatus now = status();
    job.planned_from = now.layout.placement;
    job.plan =
        plan_moves(now.layout.topology, job.request.loads.value_or(now.loads.recent), job.planned_from);
  }
  const std::scoped_lock lock(mutex_);
  if (!enabled_ && state_.layout.topology.ranks > 1 && !job.request.dry_run) {
    fail("this server was started with --no-enable-eplb, so it has no spare slots to move experts through");
  }
  if (jobs_.size() >= kMostWaiting) fail("{} rebalances are waiting already", jobs_.size());
  jobs_.push_back(std::move(job));
  work_off_jobs();
}

void Balancer::on_report(RankId rank, const Report& report) {
  const std::scoped_lock lock(mutex_);
  if (const auto* work = std::get_if<report::Work>(&report)) {
    loads_.add(rank, work->expert_tokens);
    consider_moving(work->expert_tokens);
  } else if (const auto* staged = std::get_if<report::Staged>(&report); staged && migration_) {
    move_.bytes += staged->bytes;
    migration_->on_staged(rank,
                          staged->error + ledger_.check(staged->experts, state_.layout.topology.layers));
  } else if (const auto* switched = std::get_if<report::Switched>(&report); switched && migration_) {
    move_.switch_seconds = std::max(move_.switch_seconds, switched->seconds);
    migration_->on_switched(rank);
  }
  work_off_jobs();
}

void Balancer::pause(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  paused_ = true;
  if (migration_) finish_move(reason);
}

void Balancer::refuse_all(const std::string& reason) {
  pause(reason);
  const std::scoped_lock lock(mutex_);
  refusal_ = reason;
  work_off_jobs();
}

Placement Balancer::fit_to(const ExpertLayout& layout) {
  const std::scoped_lock lock(mutex_);
  ExpertLayout& own = state_.layout;
  if (layout.topology.ranks == own.topology.ranks) return own.placement;
  if (own.pinned) state_.pinned_aside = own.placement;
  own = layout;
  own.pinned = state_.pinned_aside && fits(*state_.pinned_aside, own.topology);
  own.placement =
      own.pinned ? *std::exchange(state_.pinned_aside, {}) : plan_afresh(own.topology, loads_.seen().recent);
  ++state_.epoch;
  watch_afresh();
  return own.placement;
}

void Balancer::resume() {
  const std::scoped_lock lock(mutex_);
  paused_ = false;
  refusal_.clear();
  work_off_jobs();
}

void Balancer::watch_afresh() {
  opportunist_.reset();
  if (state_.layout.spare_slots != 0)
    opportunist_ = std::make_unique<Opportunist>(state_.layout.topology, experts_per_token_);
}

void Balancer::consider_moving(std::span<const uint64_t> counts) {
  if (!opportunist_ || state_.layout.pinned || !jobs_.empty() || Clock::now() < resting_until_) return;
  if (auto better = opportunist_->observe(counts, state_.layout.placement)) {
    jobs_.push_back(
        {{.placement = std::move(better->placement), .loads = std::move(better->loads), .automatic = true},
         [](const RebalanceResult&) {}});
  }
}

RebalanceResult Balancer::compare(const Placement& after) const {
  return {.epoch = state_.epoch,
          .moved = count_moves(move_.before, after),
          .balancedness_before = balancedness(move_.before, move_.loads),
          .balancedness_after = balancedness(after, move_.loads),
          .ended_at = seconds(std::chrono::system_clock::now().time_since_epoch())};
}

void Balancer::work_off_jobs() {
  while (!jobs_.empty() && (!migration_ || migration_->finished())) {
    if (migration_) {
      finish_move(migration_->error());
    } else if (!refusal_.empty()) {
      answer({.error = refusal_});
    } else if (paused_) {
      return;
    } else {
      begin_job(jobs_.front());
    }
  }
}

void Balancer::begin_job(const Job& job) {
  const RebalanceRequest& request = job.request;
  ExpertLayout& layout = state_.layout;
  if (request.placement && !fits(*request.placement, layout.topology))
    return answer({.error = fmt::format("there are {} ranks now", layout.topology.ranks)});
  move_ = {layout.placement, request.loads.value_or(loads_.seen().recent), Clock::now()};
  const Placement target = request.placement ? *request.placement
                           : job.planned_from == move_.before
                               ? job.plan
                               : plan_moves(layout.topology, move_.loads, move_.before);
  if (request.dry_run) return answer(compare(target));
  migration_.emplace(layout.placement, target, move_.loads, layout.spare_slots, ranks_);
}

void Balancer::finish_move(const std::string& error) {
  const RebalanceRequest& request = jobs_.front().request;
  if (state_.layout.placement != move_.before) ++state_.epoch;
  RebalanceResult result = compare(state_.layout.placement);
  result.seconds = seconds_since(move_.start);
  result.switch_seconds = move_.switch_seconds;
  result.bytes = move_.bytes;
  result.automatic = request.automatic;
  result.error = error;
  migration_.reset();
  if (result.error.empty()) {
    state_.layout.pinned = request.placement && !request.automatic;
    if (!request.automatic) state_.pinned_aside.reset();
    rest_after_failure_ = {};
  } else if (request.automatic && !paused_) {
    rest_after_failure_ = std::clamp<Clock::duration>(2 * rest_after_failure_, 1min, 1h);
    resting_until_ = Clock::now() + rest_after_failure_;
  }
  record(result);
  answer(result);
}

void Balancer::record(const RebalanceResult& result) {
  if (result.error.empty()) {
    log_info("rebalanced: {} experts moved in {:.2f} s, balancedness {:.3f} to {:.3f}", result.moved,
             result.seconds, result.balancedness_before, result.balancedness_after);
  } else {
    log_error("a rebalance stopped after {} moves: {}", result.moved, result.error);
  }
  RebalanceTotals& totals = state_.totals;
  ++(result.error.empty() ? totals.succeeded : totals.failed);
  totals.moved += result.moved;
  totals.bytes += result.bytes;
  totals.seconds += result.seconds;
  state_.history.push_back(result);
  if (state_.history.size() > kHistoryLength) state_.history.pop_front();
  on_moved_();
}

void Balancer::answer(const RebalanceResult& result) {
  jobs_.front().done(result);
  jobs_.pop_front();
}

}  // namespace ballast
