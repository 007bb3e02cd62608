#include "balancer/balancer.h"

#include "base/log.h"

namespace ballast {
namespace {

constexpr size_t kMostWaiting = 64;
constexpr size_t kHistoryLength = 32;

}  // namespace

Balancer::Balancer(Setup setup, CommandSender& ranks)
    : topology_(std::move(setup.topology)),
      spare_slots_(setup.spare_slots),
      ranks_(ranks),
      state_{.pinned = setup.pinned, .placement = std::move(setup.placement)},
      loads_(topology_, setup.experts_per_token) {
  if (spare_slots_ != 0) opportunist_.emplace(topology_, setup.experts_per_token);
}

BalancerStatus Balancer::status() const {
  const std::scoped_lock lock(mutex_);
  BalancerStatus status = state_;
  status.moving = migration_.has_value();
  status.balancedness = balancedness(status.placement, loads_.recent());
  return status;
}

std::vector<std::vector<uint64_t>> Balancer::counts() const {
  const std::scoped_lock lock(mutex_);
  return loads_.totals();
}

void Balancer::rebalance(RebalanceRequest request, Done done) {
  if (spare_slots_ == 0 && topology_.ranks > 1 && !request.dry_run) {
    fail("this server was started with --no-enable-eplb, so it has no spare slots to move experts through");
  }
  const std::scoped_lock lock(mutex_);
  if (jobs_.size() >= kMostWaiting) fail("{} rebalances are waiting already", jobs_.size());
  jobs_.push_back({std::move(request), std::move(done)});
  work_off_jobs();
}

void Balancer::on_report(RankId rank, const Report& report) {
  const std::scoped_lock lock(mutex_);
  if (const auto* work = std::get_if<report::Work>(&report)) {
    loads_.add(work->expert_tokens);
    consider_moving(work->expert_tokens);
  } else if (std::holds_alternative<report::Ready>(report)) {
    ++ready_ranks_;
  } else if (const auto* failed = std::get_if<report::Failed>(&report)) {
    failure_ = fmt::format("rank {}: {}", index(rank), failed->reason);
    if (migration_) finish_move(failure_);
  } else if (const auto* staged = std::get_if<report::Staged>(&report); staged && migration_) {
    migration_->on_staged(rank, staged->error);
  } else if (std::holds_alternative<report::Switched>(report) && migration_) {
    migration_->on_switched();
  }
  work_off_jobs();
}

void Balancer::on_restart(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  ready_ranks_ = 0;
  if (migration_) finish_move(reason);
}

void Balancer::consider_moving(std::span<const uint64_t> counts) {
  if (!opportunist_ || state_.pinned || !jobs_.empty()) return;
  if (std::optional<Placement> better = opportunist_->observe(counts, state_.placement)) {
    jobs_.push_back({{.placement = std::move(better), .automatic = true}, [](const RebalanceResult&) {}});
  }
}

RebalanceResult Balancer::compare(const Placement& before, const Placement& after, const Loads& loads) const {
  return {state_.epoch, count_moves(before, after), balancedness(before, loads), balancedness(after, loads)};
}

void Balancer::work_off_jobs() {
  while (!jobs_.empty() && (!migration_ || migration_->finished())) {
    if (migration_) {
      finish_move(migration_->error());
      continue;
    }
    if (!failure_.empty()) {
      answer({.error = failure_});
      continue;
    }
    if (ready_ranks_ < topology_.ranks) return;
    const RebalanceRequest& request = jobs_.front().request;
    move_ = {state_.placement, loads_.recent(), Clock::now()};
    const Placement target =
        request.placement ? *request.placement : plan_moves(topology_, move_.loads, move_.before);
    if (request.dry_run) {
      answer(compare(move_.before, target, move_.loads));
    } else {
      migration_.emplace(state_.placement, target, move_.loads, spare_slots_, ranks_);
    }
  }
}

void Balancer::finish_move(const std::string& error) {
  if (state_.placement != move_.before) ++state_.epoch;
  RebalanceResult result = compare(move_.before, state_.placement, move_.loads);
  result.seconds = seconds_since(move_.start);
  result.automatic = jobs_.front().request.automatic;
  result.error = error;
  migration_.reset();
  if (result.error.empty()) {
    state_.pinned = jobs_.front().request.placement && !result.automatic;
    log_info("rebalanced: {} experts moved in {:.2f} s, balancedness {:.3f} to {:.3f}", result.moved,
             result.seconds, result.balancedness_before, result.balancedness_after);
  } else {
    if (result.automatic && ready_ranks_ == topology_.ranks) {
      opportunist_.reset();
      log_error("automatic balancing is off from now on, because its experts could not be staged");
    }
    log_error("a rebalance stopped after {} moves: {}", result.moved, result.error);
  }
  state_.history.push_back(result);
  if (state_.history.size() > kHistoryLength) state_.history.pop_front();
  answer(result);
}

void Balancer::answer(const RebalanceResult& result) {
  jobs_.front().done(result);
  jobs_.pop_front();
}

}  // namespace ballast
