#include "engine/background_fill.h"

#include "base/host.h"

namespace ballast {

BackgroundFill::BackgroundFill(std::vector<Fill> fills, const WeightSource& weights,
                               const std::vector<int>& cores)
    : fills_(std::move(fills)), weights_(weights), blank_(kTilesAhead) {
  for (const Fill& fill : fills_) unfinished_ += weights.tile_count(*fill.matrix);
  reader_ = std::jthread([this, cores](const std::stop_token& stop) {
    pin_thread(cores);
    try {
      read_all(stop);
    } catch (...) {
      read_start_ = kNotReading;
      const std::scoped_lock lock(mutex_);
      failure_ = std::current_exception();
    }
  });
}

void BackgroundFill::read_all(const std::stop_token& stop) {
  for (const Fill& fill : fills_) {
    for (int number = 0, count = weights_.tile_count(*fill.matrix); number < count; ++number) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [&] { return !blank_.empty(); });
      if (stop.stop_requested()) return;
      ReadTile next{&fill, std::move(blank_.back().tile)};
      blank_.pop_back();
      lock.unlock();
      read_start_ = Clock::now();
      weights_.read(*fill.matrix, number, next.tile);
      read_start_ = kNotReading;
      lock.lock();
      ready_.push_back(std::move(next));
      changed_.notify_all();
    }
  }
}

Clock::duration BackgroundFill::reading_for() const {
  const Clock::time_point start = read_start_;
  return start == kNotReading ? Clock::duration::zero() : Clock::now() - start;
}

bool BackgroundFill::advance(ThreadTeam& team, Clock::duration patience) {
  std::unique_lock lock(mutex_);
  if (patience > Clock::duration::zero()) changed_.wait_for(lock, patience, [&] { return !ready_.empty(); });
  if (failure_) std::rethrow_exception(failure_);
  for (; !ready_.empty() && std::ssize(taken_) < team.size(); ready_.pop_front())
    taken_.push_back(std::move(ready_.front()));
  if (taken_.empty()) return false;
  lock.unlock();

  team.run(taken_.size(), [&](size_t task, int) { taken_[task].fill->finish(weights_, taken_[task].tile); });
  unfinished_ -= taken_.size();

  lock.lock();
  std::ranges::move(taken_, std::back_inserter(blank_));
  taken_.clear();
  changed_.notify_all();
  return true;
}

}  // namespace ballast
