#include "cluster/watchdog.h"

#include <gmock/gmock.h>

namespace ballast {
namespace {

using enum Pulse::Activity;
using Beats = std::array<std::optional<Pulse::Reading>, 2>;

// Says who was lost in up to ten minutes of these heartbeats, and why.
std::string watch(const std::function<Beats(uint64_t)>& beats_at, bool loaded = true) {
  Watchdog watchdog(2, {});
  for (const RankId rank : {RankId{0}, RankId{1}}) {
    watchdog.heard(rank, {});
    if (loaded) watchdog.loaded(rank);
  }
  for (uint64_t tick = 1; tick < 1200; ++tick) {
    for (size_t rank = 0; const auto& pulse : beats_at(tick)) {
      if (pulse) watchdog.heard(static_cast<RankId>(rank), *pulse);
      ++rank;
    }
    if (const auto loss = watchdog.tick())
      return (loss->rank ? std::to_string(index(*loss->rank)) : "all") + " " + loss->reason;
  }
  return "";
}

TEST(Watchdog, LeavesIdleAndSlowRanksAlone) {
  EXPECT_EQ(watch([](uint64_t) { return Beats{{{{1, idle}}, {{1, idle}}}}; }), "");
  EXPECT_EQ(watch([](uint64_t tick) { return Beats{{{{1, exchanging}}, {{tick / 50, working}}}}; }), "");
}

TEST(Watchdog, BlamesTheRankThatIsFrozenOrStuckAndNotThoseThatWaitForIt) {
  EXPECT_EQ(watch([](uint64_t) { return Beats{{{{1, exchanging}}, {}}}; }), "1 silent for 5 s");
  const auto stuck = [](uint64_t) { return Beats{{{{1, exchanging}}, {{1, working}}}}; };
  EXPECT_EQ(watch(stuck), "1 made no progress for 30 s");
  EXPECT_EQ(watch(stuck, false), "1 made no progress for 300 s");
}

TEST(Watchdog, NoticesThatAllWaitForEachOther) {
  EXPECT_EQ(watch([](uint64_t) { return Beats{{{{1, exchanging}}, {{1, exchanging}}}}; }),
            "all nothing has passed between the ranks for 30 s");
}

}  // namespace
}  // namespace ballast
