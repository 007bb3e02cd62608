#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "engine/fill.h"

namespace ballast {

// Fills while the rank serves. A thread of its own waits for the disk. The arithmetic is left to the team,
// between steps, because a team member that loses its core to that thread holds up the others.
class BackgroundFill {
 public:
  static constexpr size_t kTilesAhead = 64;

  // The reading thread runs on `cores`.
  BackgroundFill(std::vector<Fill> fills, const WeightSource& weights, const std::vector<int>& cores);

  // Finishes a tile or so for each member, waiting up to `patience` for one to be read. Returns whether
  // there was any. Throws what reading or finishing threw.
  bool advance(ThreadTeam& team, Clock::duration patience);
  bool done() const { return unfinished_ == 0; }
  // How long the read that is under way has taken. Destruction waits for that read.
  Clock::duration reading_for() const;
  void abandon() { reader_.request_stop(); }

 private:
  static constexpr Clock::time_point kNotReading = Clock::time_point::max();

  struct ReadTile {
    const Fill* fill = nullptr;
    Tile tile;
  };

  void read_all(const std::stop_token& stop);

  std::vector<Fill> fills_;
  const WeightSource& weights_;
  size_t unfinished_ = 0;
  std::vector<ReadTile> taken_;

  std::atomic<Clock::time_point> read_start_{kNotReading};
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<ReadTile> blank_;
  std::deque<ReadTile> ready_;
  std::exception_ptr failure_;
  std::jthread reader_;
};

}  // namespace ballast
