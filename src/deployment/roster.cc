#include "deployment/roster.h"

#include <numeric>

#include "base/error.h"

namespace ballast {

ClusterStatus Roster::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

bool Roster::has_served() const {
  const std::scoped_lock lock(mutex_);
  return has_served_;
}

void Roster::wait_until_ready(const std::function<void(double)>& on_progress) const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] {
    on_progress(std::reduce(loaded_.begin(), loaded_.end()) / std::max<double>(1, loaded_.size()));
    return has_served_ || !failure_.empty();
  });
  lock.unlock();
  throw_if_closed();
}

void Roster::throw_if_closed() const {
  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) throw Error(failure_);
}

void Roster::expect(const Plan& plan) {
  const std::scoped_lock lock(mutex_);
  status_.ranks.clear();
  for (const Seat& seat : plan.seats) {
    status_.ranks.push_back({.rank = static_cast<RankId>(status_.ranks.size()),
                             .host = plan.hosts[seat.host].name,
                             .state = has_served_ ? RankState::restarting : RankState::loading});
  }
  status_.pages = plan.setup.capacity.pages;
  loaded_.assign(plan.seats.size(), 0);
}

void Roster::note(RankId rank, const Report& report) {
  const std::scoped_lock lock(mutex_);
  RankStatus& status = status_.ranks[index(rank)];
  if (const auto* work = std::get_if<report::Work>(&report)) {
    status.effort = work->effort;
    status.occupancy = work->occupancy;
  } else if (const auto* hello = std::get_if<report::Hello>(&report)) {
    status.pid = hello->pid;
  } else if (const auto* loading = std::get_if<report::Loading>(&report)) {
    loaded_[index(rank)] = loading->fraction;
    changed_.notify_all();
  }
}

void Roster::note_silence(const std::function<bool(RankId)>& is_silent) {
  const std::scoped_lock lock(mutex_);
  for (RankStatus& rank : status_.ranks) {
    if (rank.state == RankState::ready || rank.state == RankState::silent)
      rank.state = is_silent(rank.rank) ? RankState::silent : RankState::ready;
  }
}

void Roster::note_absent(std::vector<ClusterStatus::AbsentHost> hosts) {
  const std::scoped_lock lock(mutex_);
  status_.absent_hosts = std::move(hosts);
}

void Roster::note_serving() {
  const std::scoped_lock lock(mutex_);
  for (RankStatus& rank : status_.ranks) rank.state = RankState::ready;
  std::ranges::fill(loaded_, 1);
  status_.trouble.clear();
  has_served_ = true;
  changed_.notify_all();
}

void Roster::note_loss(const Loss& loss, const std::string& description) {
  const std::scoped_lock lock(mutex_);
  stop_serving(description);
  if (loss.rank) status_.ranks[index(*loss.rank)].state = RankState::lost;
  ++status_.losses;
  status_.last_loss = description;
}

void Roster::note_trouble(const std::string& trouble) {
  const std::scoped_lock lock(mutex_);
  stop_serving(trouble);
}

void Roster::stop_serving(const std::string& trouble) {
  status_.trouble = trouble;
  for (RankStatus& rank : status_.ranks) {
    if (rank.state != RankState::lost) rank.state = RankState::restarting;
    rank.occupancy = {};
  }
}

void Roster::close(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  stop_serving(reason);
  failure_ = reason;
  changed_.notify_all();
}

}  // namespace ballast
