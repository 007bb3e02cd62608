#include "text/utf8.h"

#include <algorithm>

namespace ballast {

Utf8Start read_utf8(std::string_view bytes) {
  using enum Utf8Start::Kind;
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {character, 1};
  if (lead < 0xC2 || lead > 0xF4) return {invalid, 1};
  const size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values beyond U+10FFFF.
  int least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (size_t at = 1; at < size; ++at) {
    if (at == bytes.size()) return {unfinished, at};
    const auto next = static_cast<unsigned char>(bytes[at]);
    if (next < least || next > most) return {invalid, at};
    least = 0x80;
    most = 0xBF;
  }
  return {character, size};
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const Utf8Start start = read_utf8(bytes);
    if (start.kind != Utf8Start::Kind::character) return false;
    bytes.remove_prefix(start.size);
  }
  return true;
}

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace ballast
