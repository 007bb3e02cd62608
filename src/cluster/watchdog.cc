#include "cluster/watchdog.h"

#include <fmt/format.h>

namespace ballast {

void Watchdog::heard(RankId rank, const Pulse::Reading& pulse) {
  Watched& watched = ranks_[index(rank)];
  if (!watched.pulse || watched.pulse->progress != pulse.progress) watched.still_ticks = 0;
  watched.silent_ticks = 0;
  watched.pulse = pulse;
}

bool Watchdog::is_silent(RankId rank) const {
  return !ranks_.empty() && ranks_[index(rank)].silent_ticks > Timeouts::kBeatsPerSilence / 2;
}

std::optional<Loss> Watchdog::tick() {
  const auto beyond = [&](int ticks, Clock::duration limit) { return ticks * timeouts_.heartbeat() > limit; };
  bool all_still = true;
  bool any_exchanging = false;
  Clock::duration waited{};
  for (size_t number = 0; number < ranks_.size(); ++number) {
    Watched& watched = ranks_[number];
    const auto rank = static_cast<RankId>(number);
    const Clock::duration silence = watched.pulse ? timeouts_.silence : timeouts_.arrival();
    if (beyond(++watched.silent_ticks, silence))
      return Loss{rank, fmt::format("silent for {:g} s", seconds(silence))};

    const Clock::duration stall = watched.loaded ? timeouts_.stall() : timeouts_.longest();
    const bool still = watched.pulse && beyond(++watched.still_ticks, stall);
    if (still && watched.pulse->activity == Pulse::Activity::working)
      return Loss{rank, fmt::format("made no progress for {:g} s", seconds(stall))};
    all_still &= still;
    waited = std::max(waited, stall);
    any_exchanging |= still && watched.pulse->activity == Pulse::Activity::exchanging;
  }
  if (!all_still || !any_exchanging) return {};
  return Loss{{}, fmt::format("nothing has passed between the ranks for {:g} s", seconds(waited))};
}

}  // namespace ballast
