#include "server/request_router.h"

#include <gmock/gmock.h>

namespace ballast {
namespace {

using testing::ElementsAre;

struct Restarts : testing::Test, CommandSender {
  void send(RankId, const Command& command) override {
    if (const auto* submit = std::get_if<command::Submit>(&command)) submitted.push_back(submit->generation);
  }
  void broadcast(const Command&) override {}

  void report(Report report) { router.on_report(RankId{}, report); }
  RequestId submit() {
    return router.submit({.prompt = {1, 2}, .max_tokens = 9},
                         [&](const Generated& each) { received.push_back(each); });
  }

  RequestRouter router{1, *this};
  std::vector<Generation> submitted;
  std::vector<Generated> received;
};

TEST_F(Restarts, ARequestGoesOnFromItsLastToken) {
  report(report::Ready{});
  const RequestId request = submit();
  for (Token token = 3; token < 8; ++token) {
    report(report::Tokens{{{request, {.chosen = {token}}}}});
    router.on_restart();
    report(report::Ready{});
  }
  EXPECT_THAT(submitted.back().prompt, ElementsAre(1, 2, 3, 4, 5, 6, 7));
  EXPECT_EQ(submitted.back().max_tokens, 4);
  EXPECT_EQ(received.size(), 5);
}

TEST_F(Restarts, RequestsWaitForTheRanksAndMayBeCancelled) {
  router.on_restart();
  submit();
  router.cancel(submit());
  EXPECT_TRUE(submitted.empty());
  report(report::Ready{});
  EXPECT_EQ(submitted.size(), 1);
}

TEST_F(Restarts, ARequestThatKeepsLosingRanksFails) {
  report(report::Ready{});
  submit();
  for (int loss = 0; loss < 5; ++loss) {
    router.on_restart();
    report(report::Ready{});
  }
  EXPECT_EQ(submitted.size(), 3);
  ASSERT_EQ(received.size(), 1);
  EXPECT_EQ(received[0].finish, Finish::error);
}

}  // namespace
}  // namespace ballast
