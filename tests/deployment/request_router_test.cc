#include "deployment/request_router.h"

#include <gmock/gmock.h>

namespace ballast {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Router : testing::Test, CommandSender {
  void send(RankId rank, const Command& command) override {
    if (const auto* submit = std::get_if<command::Submit>(&command))
      sent.push_back(*submit), last_rank = index(rank);
  }
  void broadcast(const Command&) override {}

  RequestId submit(std::vector<Token> prompt = {1, 2}, std::string salt = "") {
    return router.submit({.prompt = std::move(prompt), .max_tokens = 99, .cache_salt = std::move(salt)}, {},
                         [&](const Generated& each) { received.push_back(each); });
  }
  void emit(RequestId request, const std::vector<Token>& tokens) {
    report::Tokens report;
    for (const Token token : tokens) report.entries.push_back({request, {.chosen = {token}}});
    router.pass_on(report);
  }
  // Returns the requests that are sent again.
  std::vector<RequestId> lose_a_rank() {
    sent.clear();
    router.pause(true);
    router.resume(1, 0);
    std::vector<RequestId> requests;
    for (const command::Submit& each : sent) requests.push_back(each.request);
    return requests;
  }
  size_t rank_for(const std::vector<Token>& prompt, const std::string& salt = "") {
    router.cancel(submit(prompt, salt));
    return last_rank;
  }

  RequestRouter router{*this};
  std::vector<command::Submit> sent;
  size_t last_rank = 0;
  std::vector<Generated> received;
};

TEST_F(Router, ARequestGoesOnFromItsLastTokenHoweverOftenRanksAreLost) {
  router.resume(1, 0);
  const RequestId request = submit();
  for (int loss = 0; loss < 5; ++loss) {
    emit(request, {3, 4, 5, 6});
    lose_a_rank();
  }
  EXPECT_EQ(sent.back().generation.prompt.size(), 22);
  EXPECT_EQ(sent.back().generation.prompt.back(), 6);
  EXPECT_EQ(sent.back().generation.max_tokens, 79);
  EXPECT_EQ(received.size(), 20);
}

TEST_F(Router, RequestsWaitForTheRanksAndMayBeCancelled) {
  submit();
  router.cancel(submit());
  EXPECT_THAT(sent, IsEmpty());
  EXPECT_EQ(router.held(), 1);
  router.resume(1, 0);
  EXPECT_EQ(sent.size(), 1);
}

TEST_F(Router, OnlyTheRequestThatKeepsLosingRanksFails) {
  router.resume(1, 0);
  const RequestId before = submit();
  const RequestId culprit = submit();
  const RequestId after = submit();
  EXPECT_THAT(lose_a_rank(), ElementsAre(before, culprit, after));
  EXPECT_THAT(lose_a_rank(), ElementsAre(before));
  emit(before, {3, 4, 5, 6});
  EXPECT_EQ(sent.back().request, culprit);
  emit(culprit, {3});  // its prompt is harmless, and its decoding is not
  received.clear();
  EXPECT_THAT(lose_a_rank(), ElementsAre(before, after));
  ASSERT_EQ(received.size(), 1);
  EXPECT_EQ(received[0].finish, Finish::error);
  EXPECT_FALSE(received[0].worth_retrying);
}

TEST_F(Router, HeldRequestsExpire) {
  submit();
  router.expire(Clock::now() - std::chrono::hours(1), "no hosts");
  EXPECT_THAT(received, IsEmpty());
  router.expire(Clock::time_point::max(), "no hosts");
  ASSERT_EQ(received.size(), 1);
  EXPECT_TRUE(received[0].worth_retrying);
  EXPECT_EQ(router.held(), 0);
}

TEST_F(Router, APrefixDrawsRequestsUntilItsRankIsBusy) {
  router.resume(4, 100);
  const std::vector<Token> shared(1000, 7);
  const size_t home = rank_for(shared);
  for (int again = 0; again < 4; ++again) EXPECT_EQ(rank_for(shared), home);
  EXPECT_NE(rank_for(shared, "one") == home && rank_for(shared, "other") == home, true);

  std::vector<size_t> ranks;
  for (int open = 0; open < 8; ++open) submit(shared), ranks.push_back(last_rank);
  EXPECT_EQ(ranks[2], home);
  EXPECT_NE(ranks[4], home);
}

TEST_F(Router, NewPromptsAvoidTheRankWithALongOneToRead) {
  router.resume(2, 100);
  submit(std::vector<Token>(5000, 7));
  const size_t busy = last_rank;
  for (int count = 0; count < 8; ++count) {
    submit();
    EXPECT_NE(last_rank, busy);
  }
}

}  // namespace
}  // namespace ballast
