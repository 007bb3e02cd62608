#pragma once

#include <thread>

#include "base/pulse.h"
#include "cluster/rank_link.h"

namespace ballast {

// Sends the front end this process's pulse, from a thread of its own so that a long step is no silence.
// It ends the process when the front end is gone.
class Heartbeat {
 public:
  Heartbeat(const RankAddress& address, const Pulse& pulse);

 private:
  std::jthread thread_;
};

}  // namespace ballast
