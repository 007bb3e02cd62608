#include "server/http_listener.h"
#include "server/limits.h"
#include "server/scripted_server.h"

namespace ballast {
namespace {

using testing::HasSubstr;

// Replies with the request's body, later and from a queued task, as the real routes do.
class Echo : public HttpHandler {
  void admit(const HttpRequest& head) const override {
    if (head.path == "/refused") throw ApiError(401, "refused");
  }

  void handle(HttpRequest request, const std::shared_ptr<Responder>& responder) override {
    responder->post([responder, request = std::move(request)] {
      if (request.path != "/events") return responder->respond(200, request.body, kJsonType);
      responder->begin_events();
      responder->send_event(request.body);
      responder->end_events();
    });
  }
};

class Http : public testing::Test {
 protected:
  Echo echo_;
  HttpListener listener_{"127.0.0.1", {}, echo_, kClientPatience};
  RawClient client_{listener_.port()};
};

TEST_F(Http, AConnectionServesRequestsInOrder) {
  client_.post("/", "one").post("/events", "{}").post("/", "three", "Connection: close\r\n");
  EXPECT_EQ(client_.receive().body, "one");
  EXPECT_EQ(client_.receive().events().size(), 1);
  EXPECT_EQ(client_.receive().body, "three");
  EXPECT_TRUE(client_.is_closed_by_server());
}

TEST_F(Http, ReadsChunkedBodies) {
  client_.send("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n")
      .send("1\r\nc\r\n0\r\n\r\n");
  EXPECT_EQ(client_.receive().body, "abc");
}

TEST_F(Http, AsksForABodyOnlyIfItWillReadIt) {
  const std::string rest = " HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n";
  EXPECT_EQ(client_.send("POST /" + rest).receive_head().status, 100);
  EXPECT_EQ(client_.send("ab").receive().body, "ab");
  EXPECT_EQ(client_.send("POST /refused" + rest).receive().status, 401);
  EXPECT_TRUE(client_.is_closed_by_server());
}

TEST_F(Http, HeadGetsNoBody) {
  EXPECT_EQ(client_.send("HEAD /refused HTTP/1.1\r\n\r\n").receive_head().status, 401);
  EXPECT_THAT(client_.get("/").receive().head, testing::StartsWith("HTTP/1.1 200 OK"));
}

TEST_F(Http, AnOldClientsStreamEndsWithItsConnection) {
  const RawReply reply = client_.send("POST /events HTTP/1.0\r\nContent-Length: 2\r\n\r\n{}").receive();
  EXPECT_THAT(reply.head, testing::Not(HasSubstr("chunked")));
  EXPECT_EQ(reply.events().size(), 1);
}

TEST_F(Http, TheLargestBodyPassesAndALargerOneGetsItsAnswer) {
  const std::string largest(kMaxBodyBytes, 'a');
  EXPECT_TRUE(client_.post("/", largest).receive().body == largest);
  EXPECT_EQ(client_.post("/", largest + "a").receive().status, 413);

  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_EQ(
      RawClient(listener_.port()).send(chunked + fmt::format("{:x}\r\n", kMaxBodyBytes + 1)).receive().status,
      413);
}

TEST_F(Http, RefusesMalformedAndOversizedHeads) {
  EXPECT_EQ(client_.send("\x16\x03\x01 hello\r\n\r\n").receive().status, 400);
  const std::string padding = "Padding: " + std::string(kMaxHeaderBytes, 'a') + "\r\n";
  EXPECT_EQ(RawClient(listener_.port()).get("/", padding).receive().status, 431);
}

TEST_F(Http, DropsAClientThatStalls) {
  const HttpListener impatient("127.0.0.1", {}, echo_, std::chrono::milliseconds(20));
  for (const char* start : {"POST / HT", "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nab"}) {
    EXPECT_TRUE(RawClient(impatient.port()).send(start).is_closed_by_server());
  }
}

TEST_F(Http, ABusyPortFailsAtOnce) {
  EXPECT_THAT([&] { ApiServer({}, {{listener_.port()}}); }, fails_with("Address already in use"));
}

TEST_F(ScriptedServer, UnknownRoutesMethodsAndModelsGetOpenAisErrors) {
  EXPECT_EQ(client_.get("/v2").receive().status, 404);
  EXPECT_EQ(client_.get("/v1/completions").receive().status, 405);
  const RawReply reply = client_.post("/v1/completions", R"({"model": "other", "prompt": "a"})").receive();
  EXPECT_EQ(reply.status, 404);
  EXPECT_EQ(reply.json(), R"({"error": {"message": "the model 'other' is not served here; 'tiny' is",
      "type": "invalid_request_error", "param": "model", "code": "model_not_found"}})"_json);
}

}  // namespace
}  // namespace ballast
