#pragma once

#include <thread>

#include "cluster/rank_link.h"

namespace ballast {

inline constexpr std::chrono::milliseconds kHeartbeatInterval{500};

// Tells the front end that this process still runs. It has its own thread, so a long step is no silence.
class Heartbeat {
 public:
  explicit Heartbeat(const RankAddress& address);

 private:
  std::jthread thread_;
};

}  // namespace ballast
