#pragma once

#include <span>
#include <string>

#include "text/vocabulary.h"

namespace ballast {

// Turns tokens into text one at a time. Every piece is valid UTF-8: the start of a character waits for its
// rest, and bytes that cannot be one become U+FFFD.
class Detokenizer {
 public:
  struct Options {
    bool skip_special_tokens = true;
    bool continues_text = false;  // the tokens go on from a prompt, so a space at their start is real
    bool keeps_markers = false;   // for the output parser, even if they are special
  };

  Detokenizer(const Vocabulary& vocabulary, Options options);

  std::string add(Token token);
  // After the last token.
  std::string flush();

 private:
  const Vocabulary& vocabulary_;
  Options options_;
  bool expects_padding_;
  std::string unfinished_;
};

std::string detokenize(const Vocabulary& vocabulary, std::span<const Token> tokens, bool skip_special_tokens);

}  // namespace ballast
