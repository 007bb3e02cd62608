#pragma once

#include <functional>
#include <memory>

#include "cluster/mailbox.h"
#include "cluster/rank_command.h"
#include "cluster/watchdog.h"

namespace ballast {

using RankMain = std::function<void(const RankAddress&)>;

// How to start ranks: in threads, under mpirun, or else as child processes. Only the second opens a port.
struct Launch {
  std::vector<HostRanks> hosts;
  Timeouts timeouts;
  RankMain in_threads;
  std::string call_back_to;  // for mpirun: this host's address
};

// One start of the ranks. They end with it. It belongs to the thread that made it.
class RankGroup {
 public:
  using Listener = std::function<void(RankId, Report&)>;

  explicit RankGroup(const Launch& launch);
  ~RankGroup();

  // Passes on the letters and the reports, waiting up to a heartbeat for any. A rank takes commands once it
  // has said Hello. After a loss, the group is of no more use.
  std::optional<Loss> relay(Mailbox& mailbox, const Listener& listener);
  bool is_silent(RankId rank) const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ballast
