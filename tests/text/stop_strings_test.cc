#include "text/stop_strings.h"

#include <gtest/gtest.h>

#include <vector>

namespace ballast {
namespace {

// Feeds `text` in each possible way of cutting it.
void expect_always(const std::vector<std::string>& stops, const std::string& text, const std::string& kept) {
  for (size_t cuts = 0; cuts < size_t{1} << text.size(); ++cuts) {
    StopStrings filter(stops);
    std::string released;
    for (size_t start = 0, end = 1; end <= text.size() && !filter.matched(); ++end) {
      if (end < text.size() && (cuts >> end & 1) == 0) continue;
      released += filter.add(text.substr(start, end - start));
      start = end;
    }
    ASSERT_EQ(released + filter.flush(), kept) << "cuts " << cuts;
    ASSERT_EQ(filter.matched(), kept != text);
  }
}

TEST(StopStrings, NothingOfAMatchLeaks) { expect_always({"STOP"}, "a STOP b", "a "); }
TEST(StopStrings, NearMissesAreReleased) { expect_always({"STOP"}, "STOx STO", "STOx STO"); }
TEST(StopStrings, AMatchMayBeginInsideANearMiss) { expect_always({"aab"}, "xaaaab", "xaa"); }
TEST(StopStrings, TheFirstToBeCompletedWins) { expect_always({"abcd", "bc"}, "xabcd", "xa"); }
TEST(StopStrings, OfTwoThatEndTogetherTheLongerWins) { expect_always({"c", "abc"}, "xabc", "x"); }

TEST(StopStrings, HoldsBackNoMoreThanItMust) {
  const std::vector<std::string> stops = {"你好"};
  StopStrings filter(stops);
  EXPECT_EQ(filter.add("a你"), "a");
  EXPECT_EQ(filter.add("们"), "你们");
}

}  // namespace
}  // namespace ballast
