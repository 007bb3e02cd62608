#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/doorbell.h"
#include "base/pulse.h"

namespace ballast {

// A rank's threads. The thread that creates the team is member 0, and the only one that may call run().
class ThreadTeam {
 public:
  struct Options {
    int threads = 1;
    std::vector<int> cores;  // one for each thread to stay on, or empty
    Clock::duration spin{};  // how long a thread with nothing to do stays awake
    Pulse* pulse = nullptr;  // advanced by member 0's tasks
  };

  explicit ThreadTeam(const Options& options);
  ~ThreadTeam();

  int size() const { return static_cast<int>(shares_.size()); }

  // Calls work(task, member) for each task in [0, tasks), and rethrows the first exception. Each member
  // walks its own run of consecutive tasks, which keeps memory streams long, then takes from the far end
  // of the others'. A member that the system has put aside therefore holds up only a few tasks.
  template <class Work>
  void run(size_t tasks, const Work& work) {
    if (tasks == 1 || size() == 1) {
      for (size_t task = 0; task < tasks; ++task) work(task, 0), advance();
    } else if (tasks != 0) {
      work_ = &work;
      call_ = [](const void* erased, size_t task, int member) {
        (*static_cast<const Work*>(erased))(task, member);
      };
      share(tasks);
    }
  }

 private:
  struct alignas(8) Range {
    uint32_t begin = 0;
    uint32_t end = 0;
  };
  struct alignas(64) Share {
    std::atomic<Range> unclaimed;
  };

  void advance() const {
    if (pulse_ != nullptr) pulse_->advance();
  }
  void share(size_t tasks);
  void work_off(int member);
  void serve(int member);

  Clock::duration spin_;
  Pulse* pulse_;
  std::vector<Share> shares_;
  const void* work_ = nullptr;
  void (*call_)(const void*, size_t, int) = nullptr;
  alignas(64) std::atomic<size_t> unfinished_{0};
  Doorbell started_;
  Doorbell finished_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::atomic<bool> stopping_{false};
  std::vector<std::jthread> threads_;
};

}  // namespace ballast
