#pragma once

#include <cstddef>
#include <string_view>

namespace ballast {

// What some bytes begin with.
struct Utf8Start {
  enum class Kind { character, unfinished, invalid };

  Kind kind;
  size_t size;  // if invalid, the bytes that one U+FFFD replaces
};

// `bytes` must not be empty.
Utf8Start read_utf8(std::string_view bytes);

bool is_utf8(std::string_view bytes);
size_t count_characters(std::string_view text);

}  // namespace ballast
