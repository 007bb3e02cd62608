#include "server/access.h"

#include "base/host.h"
#include "server/scripted_server.h"

namespace ballast {
namespace {

using testing::ElementsAre;

// The status at /health, at an API route and at an admin route.
std::vector<int> statuses(const AccessRules& rules, const HttpRequest& request) {
  std::vector<int> result;
  for (const Clearance clearance : {Clearance::none, Clearance::api, Clearance::admin}) {
    try {
      check_access(rules, request, clearance);
      result.push_back(200);
    } catch (const ApiError& error) {
      result.push_back(error.status());
    }
  }
  return result;
}

HttpRequest bearing(const std::string& key) { return {.authorization = "Bearer " + key}; }

const auto kAllOpen = ElementsAre(200, 200, 200);
const auto kAllRefused = ElementsAre(403, 403, 403);

TEST(Access, BeyondLoopbackNeedsAKeyOrTheFlag) {
  for (const char* host : {"127.0.0.1", "127.8.0.1", "::1", "localhost"}) {
    EXPECT_NO_THROW(check_exposure({.host = host}));
  }
  for (const char* host : {"0.0.0.0", "::", "", "192.0.2.1", "127.example"}) {
    EXPECT_THAT([&] { check_exposure({.host = host, .admin_key = "admin"}); }, fails_with("--api-key"));
    EXPECT_NO_THROW(check_exposure({.host = host, .api_key = "key"}));
    EXPECT_NO_THROW(check_exposure({.host = host, .allow_unauthenticated = true}));
  }
}

TEST(Access, AnApiKeyGuardsAllButHealthAndClosesTheAdminRoutes) {
  const AccessRules rules{.api_key = "key"};
  EXPECT_THAT(statuses(rules, bearing("key")), ElementsAre(200, 200, 403));
  EXPECT_THAT(statuses(rules, {}), ElementsAre(200, 401, 401));
  for (const char* wrong : {"", "ke", "keykey", "Key"}) {
    EXPECT_THAT(statuses(rules, bearing(wrong)), ElementsAre(200, 401, 401)) << wrong;
  }
}

TEST(Access, AnAdminKeyOpensEverything) {
  const AccessRules both{.api_key = "key", .admin_key = "admin"};
  EXPECT_THAT(statuses(both, bearing("admin")), kAllOpen);
  EXPECT_THAT(statuses(both, bearing("key")), ElementsAre(200, 200, 401));
  EXPECT_THAT(statuses({.admin_key = "admin"}, {}), ElementsAre(200, 200, 401));
}

TEST(Access, WithoutKeysOnlyItsOwnNamesAndOriginPass) {
  for (const std::string host : {"localhost:8000", "LOCALHOST", "127.0.0.1:1", "[::1]:8000"}) {
    EXPECT_THAT(statuses({}, {.host = host, .origin = "http://" + host}), kAllOpen) << host;
  }
  for (const char* host : {"evil.example", "localhost.evil.example:8000", "127.0.0.1.evil.example"}) {
    EXPECT_THAT(statuses({}, {.host = host}), kAllRefused) << host;
  }
  for (const char* origin : {"null", "http://evil.example", "http://localhost:3000"}) {
    EXPECT_THAT(statuses({}, {.host = "localhost:8000", .origin = origin}), kAllRefused) << origin;
  }
}

TEST(Access, AnOpenServerOnTheNetworkKeepsItsAdminRoutesClosed) {
  const AccessRules rules{.host = "0.0.0.0", .allow_unauthenticated = true};
  EXPECT_THAT(statuses(rules, {.host = "192.0.2.1:8000"}), ElementsAre(200, 200, 403));
  EXPECT_THAT(statuses(rules, {.host = host_name()}), ElementsAre(200, 200, 403));
  EXPECT_THAT(statuses(rules, {.host = "evil.example"}), kAllRefused);
}

TEST(Access, EachRouteHasItsClearance) {
  ScriptedGenerator generator;
  ApiServer server({.api_key = "key", .admin_key = "admin"}, {Port{}});
  server.attach(tiny_model(&generator));
  const auto status = [&](const std::string& route, const std::string& key) {
    const std::string head = route + " HTTP/1.1\r\nAuthorization: Bearer " + key + "\r\n\r\n";
    return RawClient(server.port()).send(head).receive().status;
  };
  EXPECT_EQ(status("GET /health", "wrong"), 200);
  for (const char* route :
       {"GET /v1/models", "POST /v1/completions", "POST /v1/chat/completions", "GET /x"}) {
    EXPECT_EQ(status(route, "wrong"), 401) << route;
    EXPECT_NE(status(route, "key"), 401) << route;
  }
  for (const char* route : {"GET /eplb", "GET /eplb/loads", "POST /eplb/rebalance"}) {
    EXPECT_EQ(status(route, "key"), 401) << route;
    EXPECT_NE(status(route, "admin"), 401) << route;
  }
}

TEST_F(ScriptedServer, SeesHostAndOrigin) {
  EXPECT_EQ(client_.get("/v1/models", "Host: evil.example\r\n").receive().status, 403);
  EXPECT_EQ(client_.get("/v1/models", "Host: localhost\r\nOrigin: http://evil.example\r\n").receive().status,
            403);
}

}  // namespace
}  // namespace ballast
