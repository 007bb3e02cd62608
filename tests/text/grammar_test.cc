#include "text/detokenizer.h"
#include "text/model_folder.h"

namespace ballast {
namespace {

TEST(Grammar, LeadsEveryKindOfTokenizerThroughAChoice) {
  for (const char* name : {"byte_level", "byte_fallback", "sentencepiece_legacy", "sentencepiece_padded"}) {
    ModelText text(kTokenizers / name);
    text.prepare_grammars(1000);
    const auto grammar = text.compile(R"({"c": ["Hello, 世界 a b"]})", {Constraint::Kind::choice, {"c"}});
    std::string spelled;
    for (std::optional<Token> token; !token || std::ranges::count(text.end_tokens(), *token) == 0;) {
      if (token) spelled += text.vocabulary().bytes(*token);
      const std::vector<uint32_t> mask = grammar->next_mask(token);
      for (token = 0; (mask.at(*token / 32) >> *token % 32 & 1) == 0;) ++*token;
    }
    EXPECT_EQ(spelled, "Hello, 世界 a b") << name;
  }
}

}  // namespace
}  // namespace ballast
