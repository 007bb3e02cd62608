#include <limits>
#include <optional>

#include "server/scripted_server.h"

namespace ballast {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr const char* kText = "/v1/completions";
constexpr const char* kChat = "/v1/chat/completions";

std::string text_body(json fields) {
  fields.emplace("prompt", json{5, 6, 7});
  return fields.dump();
}

std::string chat_body(json fields) {
  fields["messages"] = R"([{"role": "user", "content": "Hello"}])"_json;
  return fields.dump();
}

std::string joined(const std::vector<json>& events, const char* field) {
  std::string text;
  for (const json& event : events) text += event.value(json::json_pointer(field), "");
  return text;
}

using Completion = ScriptedServer;

TEST_F(Completion, ChatCountsTheEndTokenAndLeavesItOut) {
  client_.post(kChat, chat_body({{"stop_token_ids", spell("!")}}));
  generator_.emit(0, spell("\"你\"\n!"), Finish::end_token);
  const json reply = client_.receive().json();
  EXPECT_EQ(reply["object"], "chat.completion");
  EXPECT_EQ(reply["model"], "tiny");
  EXPECT_EQ(reply["choices"], R"([{"index": 0, "message": {"role": "assistant", "content": "\"你\"\n"},
                                   "logprobs": null, "finish_reason": "stop"}])"_json);
  EXPECT_EQ(reply["usage"]["completion_tokens"], 7);
  EXPECT_FALSE(generator_.is_cancelled(0));
}

TEST_F(Completion, AChatStreamHasRoleThenTextThenUsage) {
  client_.post(kChat, chat_body({{"stream", true}, {"stream_options", {{"include_usage", true}}}}));
  generator_.emit(0, spell("é🙂a"), Finish::length);
  const std::vector<json> events = client_.receive().events();
  ASSERT_EQ(events.size(), 5);
  EXPECT_EQ(events[0]["choices"][0]["delta"]["role"], "assistant");
  EXPECT_EQ(joined(events, "/choices/0/delta/content"), "é🙂a");
  EXPECT_EQ(events[3]["choices"][0]["finish_reason"], "length");
  EXPECT_EQ(events[4]["choices"], json::array());
  EXPECT_EQ(events[4]["usage"]["completion_tokens"], 7);
  EXPECT_EQ(events[4]["id"], events[0]["id"]);
}

TEST_F(Completion, AStopStringEndsTheReplyAndTheGeneration) {
  client_.post(kText, text_body({{"stop", {"END", "never"}}, {"stream", true}}));
  generator_.emit(0, spell("EN a END more"), Finish::none);
  const std::vector<json> events = client_.receive().events();
  EXPECT_EQ(joined(events, "/choices/0/text"), "EN a ");
  EXPECT_EQ(events.back()["choices"][0]["finish_reason"], "stop");
  EXPECT_TRUE(generator_.is_cancelled(0));
}

TEST_F(Completion, HeldTextIsReleasedAtTheEnd) {
  client_.post(kText, text_body({{"stop", "END"}}));
  generator_.emit(0, spell("a EN"), Finish::length);
  EXPECT_EQ(client_.receive().json()["choices"][0]["text"], "a EN");
}

TEST_F(Completion, ChoicesKeepTheirOrderWhicheverEndsFirst) {
  client_.post(kText, text_body({{"prompt", {{5}, {6, 7}}}, {"n", 2}}));
  for (const size_t choice : {3, 0, 2, 1})
    generator_.emit(choice, spell(std::to_string(choice)), Finish::length);
  const json reply = client_.receive().json();
  for (size_t choice = 0; choice < 4; ++choice) {
    EXPECT_EQ(reply["choices"][choice]["index"], choice);
    EXPECT_EQ(reply["choices"][choice]["text"], std::to_string(choice));
  }
  EXPECT_EQ(reply["usage"], R"({"prompt_tokens": 3, "completion_tokens": 4, "total_tokens": 7,
      "prompt_tokens_details": {"cached_tokens": 0}, "completion_tokens_details": {"reasoning_tokens": 0}})"_json);
}

TEST_F(Completion, TextLogprobsReadBackExactly) {
  client_.post(kText, text_body({{"logprobs", 1}, {"return_tokens_as_token_ids", true}}));
  const Token letter = spell("a")[0];
  generator_.emit(0, {.chosen = {letter, -0.1F}, .top = {{letter, -0.1F}}});
  generator_.emit(0, {.chosen = {8, -std::numeric_limits<float>::infinity()},
                      .top = {{9, -1e-30F}},
                      .finish = Finish::length});
  const std::string first = "token_id:" + std::to_string(letter);
  EXPECT_EQ(client_.receive().json()["choices"][0]["logprobs"],
            (json{{"tokens", {first, "token_id:8"}},
                  {"token_logprobs", {-0.1F, -9999}},
                  {"top_logprobs", {{{first, -0.1F}}, {{"token_id:9", -1e-30F}, {"token_id:8", -9999}}}},
                  {"text_offset", {0, 1}}}));
}

TEST_F(Completion, ChatLogprobsSpellOutPartsOfCharacters) {
  client_.post(kChat, chat_body({{"logprobs", true}, {"top_logprobs", 1}}));
  generator_.emit(0, {.chosen = {spell("é")[0], -2}, .top = {{kEndToken, -1}}, .finish = Finish::length});
  EXPECT_EQ(client_.receive().json()["choices"][0]["logprobs"],
            R"({"content": [{"token": "bytes:\\xc3", "logprob": -2, "bytes": [195], "top_logprobs":
                [{"token": "</s>", "logprob": -1, "bytes": [60, 47, 115, 62]}]}]})"_json);
}

TEST_F(Completion, AFailedGenerationFailsTheRequestAndItsOtherChoices) {
  const Generated failure{.finish = Finish::error, .error = "a rank was lost"};
  client_.post(kText, text_body({{"n", 2}}));
  generator_.emit(0, failure);
  const RawReply reply = client_.receive();
  EXPECT_EQ(reply.status, 500);
  EXPECT_THAT(reply.error_message(), HasSubstr("a rank was lost"));
  EXPECT_TRUE(generator_.is_cancelled(1));

  client_.post(kText, text_body({{"stream", true}}));
  generator_.emit(2, failure);
  EXPECT_EQ(client_.receive().events().back()["error"]["type"], "server_error");
}

TEST_F(Completion, AClientThatLeavesCancelsItsRequest) {
  size_t request = 0;
  for (const bool stream : {false, true}) {
    for (const char* generated : {"", "so far"}) {
      std::optional<RawClient> leaver(server_.port());
      leaver->post(kText, text_body({{"stream", stream}}));
      generator_.await(request);
      generator_.emit(request, spell(generated), Finish::none);
      leaver.reset();
      EXPECT_TRUE(generator_.await_cancel(request++));
    }
  }
}

TEST_F(Completion, StopEndsOpenRequestsWithAnError) {
  client_.post(kText, text_body({{"stream", false}}));
  generator_.await(0);
  RawClient streaming(server_.port());
  streaming.post(kText, text_body({{"stream", true}}));
  generator_.await(1);
  server_.stop();
  EXPECT_EQ(client_.receive().status, 503);
  EXPECT_EQ(streaming.receive().events().back()["error"]["message"], "the server is shutting down");
  EXPECT_TRUE(generator_.is_cancelled(0) && generator_.is_cancelled(1));
}

TEST(LateTokens, AreIgnoredAfterTheServerIsGone) {
  ScriptedGenerator generator;
  std::optional<ApiServer> server(std::in_place, AccessRules{}, std::vector{Port{}});
  server->attach(tiny_model(&generator));
  RawClient client(server->port());
  client.post(kText, text_body(json::object()));
  generator.await(0);
  server.reset();
  generator.emit(0, spell("late"), Finish::length);
  EXPECT_EQ(client.receive().status, 503);
  EXPECT_TRUE(client.is_closed_by_server());
}

}  // namespace
}  // namespace ballast
