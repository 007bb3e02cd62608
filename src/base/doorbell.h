#pragma once

#include <atomic>
#include <cstdint>

#include "base/clock.h"

namespace ballast {

// A counter that threads or processes wait on, spinning briefly and then sleeping. Zeroed memory is a
// valid Doorbell.
class alignas(64) Doorbell {
 public:
  uint32_t count() const { return count_.load(); }
  void ring();

  // Returns once count() is not `seen`, or false at the deadline.
  bool wait(uint32_t seen, Clock::duration spin, Clock::time_point deadline = Clock::time_point::max());

 private:
  std::atomic<uint32_t> count_{0};
  std::atomic<uint32_t> sleepers_{0};
};

}  // namespace ballast
