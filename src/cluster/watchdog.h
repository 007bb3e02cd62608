#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/pulse.h"
#include "cluster/timeouts.h"

namespace ballast {

// Why a group of ranks cannot go on.
struct Loss {
  std::optional<RankId> rank;  // if one is to blame
  std::string reason;
};

// Finds ranks that are frozen, cut off or stuck. It counts its own ticks rather than seconds, so that a
// pause of the whole machine, or of the whole server, loses no rank.
class Watchdog {
 public:
  Watchdog(int ranks, const Timeouts& timeouts) : timeouts_(timeouts), ranks_(ranks) {}

  void heard(RankId rank, const Pulse::Reading& pulse);
  // From now on its work comes in short tasks.
  void loaded(RankId rank) { ranks_[index(rank)].loaded = true; }

  // Once for each heartbeat interval.
  std::optional<Loss> tick();
  // Whether half of its time to speak has passed.
  bool is_silent(RankId rank) const;

 private:
  struct Watched {
    std::optional<Pulse::Reading> pulse;
    bool loaded = false;
    int silent_ticks = 0;
    int still_ticks = 0;
  };

  Timeouts timeouts_;
  std::vector<Watched> ranks_;
};

}  // namespace ballast
