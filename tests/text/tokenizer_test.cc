#include <nlohmann/json.hpp>

#include "text/detokenizer.h"
#include "text/model_folder.h"

namespace ballast {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using Tokens = std::vector<Token>;

std::string decode(const ModelText& text, const Tokens& tokens, bool skip_special_tokens) {
  Detokenizer detokenizer(text.vocabulary(), {.skip_special_tokens = skip_special_tokens});
  std::string result;
  for (const Token token : tokens) result += detokenizer.add(token);
  return result + detokenizer.flush();
}

class AgainstTransformers : public testing::TestWithParam<const char*> {
 protected:
  const ModelText text_{kTokenizers / GetParam()};
  const json expected_ = json::parse(std::ifstream(kTokenizers / GetParam() / "expected.json"));
};

TEST_P(AgainstTransformers, EncodesAndDecodesAlike) {
  ASSERT_FALSE(expected_["cases"].empty());
  for (const json& known : expected_["cases"]) {
    const std::string input = known["text"];
    SCOPED_TRACE(input);
    EXPECT_EQ(text_.encode(input, false), known["ids"].get<Tokens>());
    EXPECT_EQ(text_.encode(input, true), known["ids_with_special"].get<Tokens>());
    EXPECT_EQ(decode(text_, known["ids"], true), known["decoded"].get<std::string>());
    EXPECT_EQ(decode(text_, known["ids"], false), known["decoded_with_special"].get<std::string>());
  }
}

TEST_P(AgainstTransformers, BuildsTheSameChatPrompt) {
  const std::string prompt = text_.render_chat(json{{"messages", expected_["messages"]}}.dump());
  EXPECT_EQ(text_.encode(prompt, false), expected_["chat_ids"].get<Tokens>());
}

INSTANTIATE_TEST_SUITE_P(Tokenizer, AgainstTransformers,
                         testing::Values("byte_level", "byte_fallback", "sentencepiece_unpadded",
                                         "sentencepiece_legacy", "sentencepiece_padded"),
                         [](const auto& test) { return test.param; });

TEST(Tokenizer, ReadsAddedTokensFromTheOlderFiles) {
  const ModelText text = ModelFolder("sentencepiece_unpadded")
                             .with("tokenizer_config.json", "{}")
                             .with("added_tokens.json", R"({"<|b|>": 345, "<|a|>": 340})")
                             .with("special_tokens_map.json", R"({"eos_token": {"content": "<|b|>"}})")
                             .load();
  EXPECT_THAT(text.encode("<|a|><|b|><s>", false), ElementsAre(340, 345, 1));
  EXPECT_THAT(text.end_tokens(), ElementsAre(345));
  EXPECT_EQ(decode(text, {340, 342, 345}, true), "<|a|>");
}

TEST(Tokenizer, ByteOrderMarksChangeNothing) {
  const ModelFolder folder;
  const Tokens clean = folder.load().encode("Hello<|end|>", true);
  for (const char* name : {"tokenizer.json", "tokenizer_config.json"}) {
    folder.with(name, "\uFEFF" + folder.read(name) + "\r\n");
  }
  EXPECT_EQ(folder.load().encode("Hello<|end|>", true), clean);
}

TEST(Tokenizer, NamesTheFileAtFault) {
  EXPECT_THAT([] { ModelText{kTokenizers}; }, fails_with("neither tokenizer.json nor tokenizer.model"));
  EXPECT_THAT([] { ModelFolder().with("tokenizer.json", "version 1").load(); }, fails_with("tokenizer.json"));
  EXPECT_THAT([] { ModelFolder("sentencepiece_padded").with("tokenizer.model", "version 1").load(); },
              fails_with("tokenizer.model is not a SentencePiece model"));
  EXPECT_THAT([] { ModelFolder().with("tokenizer_config.json", "{").load(); },
              fails_with("tokenizer_config.json is not valid JSON"));
  for (const std::string tokens : {"[1]", R"({"7": {}})", R"({"-1": "a"})", R"({"99999999999": "a"})"}) {
    const std::string config = R"({"added_tokens_decoder": )" + tokens + "}";
    EXPECT_THAT([&] { ModelFolder("sentencepiece_padded").with("tokenizer_config.json", config).load(); },
                fails_with("tokenizer_config.json: 'added_tokens_decoder' cannot be"));
  }
}

TEST(Tokenizer, RefusesADecoderThatItCannotFollow) {
  const ModelFolder folder;
  json file = json::parse(folder.read("tokenizer.json"));
  file["decoder"] = {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}};
  EXPECT_THAT([&] { folder.with("tokenizer.json", file.dump()).load(); }, fails_with("WordPiece"));
}

}  // namespace
}  // namespace ballast
