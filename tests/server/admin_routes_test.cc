#include "server/scripted_server.h"

namespace ballast {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class ScriptedBalancer : public BalancerControl {
 public:
  json status() const override { return {{"epoch", 3}}; }
  json loads() const override { return {{"layers", 2}}; }
  void add_metrics(std::vector<prometheus::MetricFamily>& /*families*/) const override {}

  void rebalance(const json& body, Done done) override {
    if (body.contains("invalid")) fail("expert 9 is missing");
    done({{"asked", body}}, body.value("error", ""));
  }
};

TEST(AdminRoutes, RelayTheBalancer) {
  ScriptedBalancer balancer;
  ApiServer server({}, {Port{}});
  server.attach(tiny_model(nullptr, &balancer));
  RawClient client(server.port());
  EXPECT_EQ(client.get("/eplb").receive().json(), balancer.status());
  EXPECT_EQ(client.get("/eplb/loads?fresh=1").receive().json(), balancer.loads());

  const auto rebalance = [&](const char* body) { return client.post("/eplb/rebalance", body).receive(); };
  EXPECT_EQ(rebalance(R"({"dry_run": true})").body, R"({"asked":{"dry_run":true}})");
  EXPECT_EQ(rebalance("").body, R"({"asked":{}})");
  const RawReply invalid = rebalance(R"({"invalid": 1})");
  EXPECT_EQ(invalid.status, 400);
  EXPECT_EQ(invalid.error_message(), "expert 9 is missing");
  const RawReply failed = rebalance(R"({"error": "cannot read a shard"})");
  EXPECT_EQ(failed.status, 500);
  EXPECT_THAT(failed.error_message(), HasSubstr("cannot read a shard"));
}

TEST_F(ScriptedServer, ADenseModelHasNothingToBalance) {
  EXPECT_THAT(client_.get("/eplb").receive().error_message(), HasSubstr("no experts"));
}

TEST(Health, FollowsLoadingAndTheRanks) {
  ScriptedGenerator generator;
  ApiServer server({}, {Port{}});
  RawClient client(server.port());
  const RawReply loading = client.get("/health").receive();
  EXPECT_EQ(loading.status, 503);
  EXPECT_EQ(loading.json()["status"], "loading");
  EXPECT_EQ(client.get("/v1/models").receive().status, 503);

  server.attach(tiny_model(&generator));
  const RawReply ready = client.get("/health").receive();
  EXPECT_EQ(ready.status, 200);
  EXPECT_EQ(ready.json()["ranks"][1], R"({"rank": 1, "host": "here", "pid": 11, "state": "ready"})"_json);
  EXPECT_EQ(client.get("/v1/models").receive().json()["data"][0]["id"], "tiny");

  generator.set_second_rank(RankState::lost);
  EXPECT_EQ(client.get("/health").receive().status, 503);
}

}  // namespace
}  // namespace ballast
