#include "text/detokenizer.h"

#include <gtest/gtest.h>

#include "text/utf8.h"

namespace ballast {
namespace {

// Decodes `pieces` as consecutive tokens.
std::string decode(const std::vector<std::string>& pieces) {
  const Vocabulary vocabulary{.token_bytes = pieces};
  Detokenizer detokenizer(vocabulary, {});
  std::string text;
  for (Token token = 0; token < std::ssize(pieces); ++token) {
    const std::string piece = detokenizer.add(token);
    EXPECT_TRUE(is_utf8(piece));
    text += piece;
  }
  return text + detokenizer.flush();
}

TEST(Detokenizer, NeverSplitsACharacter) {
  const std::string text = "aé你好🙂z";
  for (size_t first = 0; first <= text.size(); ++first) {
    for (size_t second = first; second <= text.size(); ++second) {
      EXPECT_EQ(decode({text.substr(0, first), text.substr(first, second - first), text.substr(second)}),
                text);
    }
  }
}

TEST(Detokenizer, ReplacesWhatIsNotUtf8) {
  EXPECT_EQ(decode({"\xE4\xBD", "z"}), "\uFFFDz");
  EXPECT_EQ(decode({"z", "\xF0\x9F\x99"}), "z\uFFFD");
  EXPECT_EQ(decode({"\xC0\x80"}), "\uFFFD\uFFFD");
  EXPECT_EQ(decode({"\xE0", "\x80"}), "\uFFFD\uFFFD");
  EXPECT_EQ(decode({"\xED\xA0\x80"}), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(decode({"\xF4\x90"}), "\uFFFD\uFFFD");
}

TEST(Detokenizer, IdsBeyondTheTokenizerAreSilent) {
  const Vocabulary vocabulary{.token_bytes = {"a"}, .special = {false}};
  EXPECT_EQ(Detokenizer(vocabulary, {}).add(1), "");
}

TEST(Detokenizer, DropsThePaddingOfANewTextOnly) {
  const Vocabulary vocabulary{
      .token_bytes = {"<s>", " a"}, .special = {true, false}, .pads_first_word = true};
  Detokenizer fresh(vocabulary, {});
  EXPECT_EQ(fresh.add(0), "");
  EXPECT_EQ(fresh.add(1), "a");
  EXPECT_EQ(fresh.add(1), " a");
  EXPECT_EQ(Detokenizer(vocabulary, {.continues_text = true}).add(1), " a");
}

}  // namespace
}  // namespace ballast
