#include "server/completion_request.h"

#include "server/limits.h"
#include "server/scripted_server.h"

namespace ballast {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::FieldsAre;

CompletionRequest read(Endpoint endpoint, const json& fields, const ServedModel& model = tiny_model()) {
  json body = R"({"prompt": [5, 6], "messages": [{"role": "user", "content": "Hello"}]})"_json;
  body.update(fields);
  return read_completion_request(endpoint, body.dump(), model);
}

Generation text(const json& fields) { return read(Endpoint::text, fields).generation_of(0); }
Generation chat(const json& fields) { return read(Endpoint::chat, fields).generation_of(0); }

// Both endpoints must refuse `fields` with a 400, and name the parameter.
void expect_refused(const json& fields, const std::string& parameter) {
  for (const Endpoint endpoint : {Endpoint::text, Endpoint::chat}) {
    try {
      read(endpoint, fields);
      ADD_FAILURE() << fields << " was accepted";
    } catch (const ApiError& error) {
      EXPECT_EQ(error.status(), 400);
      EXPECT_EQ(json::parse(error.json())["error"]["param"], parameter) << error.what();
    }
  }
}

TEST(CompletionRequest, PassesSamplingOn) {
  const Generation generation = text(R"({"temperature": 0.5, "top_k": 3, "top_p": 0.25, "min_p": 0.125,
      "seed": -1, "max_tokens": 98, "logprobs": 20, "stop_token_ids": [9]})"_json);
  EXPECT_THAT(generation.prompt, ElementsAre(5, 6));
  EXPECT_EQ(generation.max_tokens, 98);
  EXPECT_THAT(generation.sampling, FieldsAre(0.5, 3, 0.25, 0.125, ~uint64_t{0}));
  EXPECT_THAT(generation.end_tokens, ElementsAre(9, kEndToken));
  EXPECT_EQ(generation.top_logprobs, 20);
  EXPECT_THAT(text({{"ignore_eos", true}, {"stop_token_ids", {9}}}).end_tokens, ElementsAre(9));
  EXPECT_EQ(text({{"cache_salt", "mine"}}).cache_salt, "mine");
  EXPECT_EQ(text({{"top_k", -1}}).sampling.top_k, 0);
  EXPECT_EQ(text({{"top_p", 0}}).sampling.temperature, 0);
}

TEST(CompletionRequest, TakesDefaultsFromTheModel) {
  const ModelText opinionated =
      ModelFolder()
          .with("generation_config.json", R"({"temperature": 0.5, "top_k": 7, "max_new_tokens": 9,
              "repetition_penalty": 1.5, "do_sample": false})")
          .load();
  ServedModel model = tiny_model();
  model.text = &opinionated;
  const Generation generation = read(Endpoint::chat, {{"top_k", 2}, {"seed", 4}}, model).generation_of(0);
  EXPECT_THAT(generation.sampling, FieldsAre(0.5, 2, 1, 0, 4));
  EXPECT_EQ(generation.max_tokens, 9);
  EXPECT_EQ(generation.shaping.repetition_penalty, 1.5);
  EXPECT_EQ(read(Endpoint::text, {{"repetition_penalty", 1}}, model).generation.shaping.repetition_penalty,
            1);
}

TEST(CompletionRequest, SeedsDifferUnlessGiven) {
  EXPECT_NE(text({{"seed", nullptr}}).sampling.seed, text({{"seed", nullptr}}).sampling.seed);
  const CompletionRequest request = read(Endpoint::text, {{"seed", 7}, {"n", 2}});
  EXPECT_EQ(request.generation_of(0).sampling.seed, 7);
  EXPECT_EQ(request.generation_of(1).sampling.seed, 8);
}

TEST(CompletionRequest, LengthDefaultsAreOpenAis) {
  EXPECT_EQ(text(json::object()).max_tokens, 16);
  const Generation open_ended = chat(json::object());
  EXPECT_EQ(open_ended.prompt.size() + open_ended.max_tokens, tiny_model().max_model_len);
  EXPECT_EQ(chat({{"max_tokens", 3}, {"max_completion_tokens", 4}}).max_tokens, 4);
}

TEST(CompletionRequest, APromptOpensWithOneBeginToken) {
  EXPECT_EQ(std::ranges::count(text({{"prompt", "Hello"}}).prompt, 0), 1);
  EXPECT_EQ(std::ranges::count(chat(json::object()).prompt, 0), 1);
}

TEST(CompletionRequest, NamesABadParameter) {
  const json bad =
      R"([{"temperature": -1}, {"temperature": "0"}, {"top_p": 1.5}, {"top_k": 0.5}, {"min_p": 2},
      {"max_tokens": 0}, {"max_tokens": 99}, {"max_tokens": 1e30}, {"n": 0}, {"n": 257}, {"seed": 1.5},
      {"stream": "yes"}, {"stream_options": 1}, {"logprobs": 21}, {"model": 1}, {"stop": ""}, {"stop": [1]},
      {"frequency_penalty": 3}, {"repetition_penalty": 0}, {"logit_bias": {"330": 1}}, {"logit_bias": {"5x": 1}},
      {"logit_bias": {"5": 101}}, {"logit_bias": [1]}, {"min_tokens": 99}, {"stop": {}}, {"stop_token_ids": [330]}, {"stop_token_ids": 3}])"_json;
  for (const json& fields : bad) expect_refused(fields, fields.begin().key());
  expect_refused({{"stop", std::vector<std::string>(kMaxStopStrings + 1, "a")}}, "stop");
  expect_refused({{"stop", std::string(kMaxStopBytes + 1, 'a')}}, "stop");
  expect_refused({{"cache_salt", std::string(kMaxSaltBytes + 1, 'a')}}, "cache_salt");
  EXPECT_THAT([] { chat({{"top_logprobs", 2}}); }, fails_with("needs 'logprobs'"));
}

TEST(CompletionRequest, RefusesWhatItWouldOtherwiseIgnore) {
  const json active =
      R"({"length_penalty": 0.5, "bad_words": ["a"], "best_of": 2, "suffix": "a", "functions": [{}],
      "tools": [{}], "tool_choice": "required", "chat_template": "x", "guided_grammar": "a", "prompt_logprobs": 1})"_json;
  for (const auto& [name, value] : active.items()) expect_refused({{name, value}}, name);

  EXPECT_NO_THROW(chat(R"({"frequency_penalty": 0.0, "repetition_penalty": 1, "logit_bias": {}, "tools": [],
      "tool_choice": "auto", "response_format": {"type": "text"}, "echo": false, "suffix": null,
      "user": "me", "stop": []})"_json));
}

TEST(CompletionRequest, TakesNoOtherMemberForAToolsFunction) {
  for (const json& tool : R"([{"": {"name": []}}, {"": {"name": "f"}}])"_json) {
    const json tools = {{"tools", json::array({tool})}};
    const json choice = {{"tool_choice", tool}};
    EXPECT_THAT([&] { chat(tools); }, fails_with("must each be like"));
    EXPECT_THAT([&] { chat(choice); }, fails_with(R"(must be "none")"));
  }
}

TEST(CompletionRequest, RefusesBadPrompts) {
  for (const json& prompt : R"([null, 5, [], [[]], [-1], [330], [1.5], [5, "a"], ["a", 5], {}])"_json) {
    EXPECT_THAT([&] { text({{"prompt", prompt}}); }, fails_with("'prompt'")) << prompt;
  }
  EXPECT_THAT([] { text({{"prompt", {"a", "b"}}, {"n", 200}}); }, fails_with("more than 256 choices"));
  EXPECT_THAT([] { text({{"prompt", std::vector<int>(100, 5)}}); }, fails_with("the prompt has 100 tokens"));
  EXPECT_THAT([] { text({{"prompt", std::string(6401, 'a')}}); }, fails_with("the prompt has 6401 bytes"));
  EXPECT_THAT([] { chat({{"messages", json::array()}}); }, fails_with("'messages'"));

  ServedModel narrow = tiny_model();
  narrow.vocabulary_size = 320;
  EXPECT_THAT([&] { read(Endpoint::text, {{"prompt", "<tool>"}}, narrow); }, fails_with("token 322"));
}

TEST(CompletionRequest, RefusesBadJson) {
  const auto reading = [](const std::string& body) {
    return [body] { read_completion_request(Endpoint::text, body, tiny_model()); };
  };
  EXPECT_THAT(reading("{\"prompt\": \"\xFF\"}"), fails_with("not valid JSON"));
  EXPECT_THAT(reading(R"({"n": 1e999})"), fails_with("not valid JSON"));
  EXPECT_THAT(reading("[]"), fails_with("must be a JSON object"));
  EXPECT_THAT(reading(std::string(100'000, '[')), fails_with("nested more than 64 deep"));
  EXPECT_NO_THROW(reading(R"({"prompt": "\")" + std::string(70, '[') + R"("})")());
}

}  // namespace
}  // namespace ballast
