#pragma once

#include "base/clock.h"

namespace ballast {

// Every wait in a cluster has a deadline, and all follow from how long a rank may be silent.
struct Timeouts {
  static constexpr int kBeatsPerSilence = 10;

  std::chrono::milliseconds silence{5000};

  std::chrono::milliseconds heartbeat() const { return silence / kBeatsPerSilence; }
  // For one task of an op, one exchange once all ranks have reached it, or one read while staging.
  std::chrono::milliseconds stall() const { return 6 * silence; }
  // For a process to call the front end, and for a request to wait while there is no cluster.
  std::chrono::milliseconds arrival() const { return 12 * silence; }
  // For one part of loading, and for the slowest rank to reach an exchange.
  std::chrono::milliseconds longest() const {
    return std::max<std::chrono::milliseconds>(60 * silence, std::chrono::minutes(5));
  }
};

}  // namespace ballast
