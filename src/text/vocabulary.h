#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"

namespace ballast {

// What each token stands for. Models often have more ids than their tokenizer, and those stand for nothing.
struct Vocabulary {
  std::vector<std::string> token_bytes;
  std::vector<bool> special;
  std::vector<Token> in_markers;  // special tokens that spell tool calls or reasoning
  bool pads_first_word = false;   // the tokenizer puts a space before a text, which is no part of it

  std::string_view bytes(Token token) const {
    return static_cast<size_t>(token) < token_bytes.size() ? token_bytes[token] : std::string_view();
  }
  bool is_special(Token token) const { return static_cast<size_t>(token) < special.size() && special[token]; }
};

}  // namespace ballast
