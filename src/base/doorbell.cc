#include "base/doorbell.h"

#include <hwy/cache_control.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

namespace ballast {

// std::atomic::wait has no deadline and does not work between processes.
void Doorbell::ring() {
  ++count_;
  if (sleepers_.load() != 0) syscall(SYS_futex, &count_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

bool Doorbell::wait(uint32_t seen, Clock::duration spin, Clock::time_point deadline) {
  constexpr int kPausesPerYield = 256;
  for (const auto spin_end = Clock::now() + spin; Clock::now() < spin_end;) {
    for (int i = 0; i < kPausesPerYield; ++i) {
      if (count() != seen) return true;
      hwy::Pause();
    }
    sched_yield();  // the thread that we wait for, or the front end, may need this core
  }
  while (count() == seen) {
    const std::chrono::nanoseconds left = deadline - Clock::now();
    if (left.count() <= 0) return false;
    const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
    ++sleepers_;
    syscall(SYS_futex, &count_, FUTEX_WAIT, seen, &timeout, nullptr, 0);
    --sleepers_;
  }
  return true;
}

}  // namespace ballast
