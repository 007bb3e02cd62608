#include "deployment/seating.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace ballast {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Host two_sockets(int ranks) {
  return {{"a", ranks},
          {.cores = {{0, 0}, {4, 0}, {1, 0}, {5, 0}, {2, 1}, {6, 1}, {3, 1}, {7, 1}}, .usable_cores = 8}};
}

TEST(Seating, RanksThatFillAHostGetCoresOfOneNode) {
  const std::vector<Seat> seats = seat_ranks(two_sockets(4), {});
  EXPECT_THAT(seats[1].pinned_cores(), ElementsAre(1, 5));
  EXPECT_THAT(seats[2].pinned_cores(), ElementsAre(2, 6));
}

TEST(Seating, WithFewerThreadsARankRoamsItsNode) {
  const std::vector<Seat> seats = seat_ranks(two_sockets(2), 3);
  EXPECT_THAT(numbers_of(seats[1].cores), ElementsAre(2, 6, 3, 7));
  EXPECT_THAT(seats[1].pinned_cores(), IsEmpty());
  EXPECT_THAT(seat_ranks(two_sockets(1), 3)[0].cores, IsEmpty());
  EXPECT_FALSE(seat_ranks(two_sockets(9), {})[0].spin);
}

TEST(Seating, AllUseTheBestInstructionSetThatAllHave) {
  const std::vector<Host> hosts{{{"new"}, {.instruction_sets = {"AVX3_ZEN4", "AVX3", "AVX2"}}},
                                {{"old"}, {.instruction_sets = {"AVX3", "AVX2"}}}};
  EXPECT_EQ(common_instruction_set(hosts, ""), "AVX3");
  EXPECT_EQ(common_instruction_set(hosts, "avx2"), "AVX2");
  EXPECT_THAT([&] { common_instruction_set(hosts, "AVX3_ZEN4"); },
              testing::ThrowsMessage<Error>(HasSubstr("of old has no")));
}

}  // namespace
}  // namespace ballast
