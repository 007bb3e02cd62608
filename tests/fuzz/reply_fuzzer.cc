// Parses a model's reply, whole and in pieces. The input's first byte picks the format, and its second the
// reasoning mode.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <random>

#include "text/parsed_reply.h"
#include "text/utf8.h"

namespace ballast {
namespace {

using Reasoning = OutputParser::Reasoning;

void expect_equal(std::string_view parts, std::string_view expected) {
  if (parts == expected) return;
  std::cerr << "got: " << parts << "\nnot: " << expected << '\n';
  std::abort();
}

bool has_marker(const CallFormat& format, Reasoning reasoning, std::string_view text) {
  const OutputFormat output{&format, reasoning != Reasoning::none};
  return std::ranges::any_of(output.markers(), [&](std::string_view marker) {
    return !marker.empty() && text.find(trimmed(marker)) != std::string_view::npos;
  });
}

// A chat without tools has no format, and takes a shorter path.
std::string parse_without_calls(Reasoning reasoning, std::string_view text, bool by_character) {
  OutputParser parser({reasoning});
  ReplyDelta delta;
  while (!text.empty()) {
    const size_t size = by_character ? read_utf8(text).size : text.size();
    parser.add(text.substr(0, size), delta);
    text.remove_prefix(size);
  }
  parser.finish(delta);
  return delta.reasoning + "|" + delta.content;
}

void check(const CallFormat& format, Reasoning reasoning, std::string_view text) {
  const std::string whole = parse_reply(format, reasoning, text, [](size_t) { return false; });
  if (!is_utf8(whole)) std::abort();
  std::minstd_rand random(std::hash<std::string_view>()(text));
  for (const unsigned spacing : {1U, 3U, 17U})
    expect_equal(parse_reply(format, reasoning, text, [&](size_t) { return random() % spacing == 0; }),
                 whole);
  const std::string plain = parse_without_calls(reasoning, text, false);
  expect_equal(parse_without_calls(reasoning, text, true), plain);

  if (has_marker(format, reasoning, text)) return;
  expect_equal(plain, whole);
  // There, the prompt has written a marker.
  if (reasoning == Reasoning::begun) return expect_equal(whole, std::string(trimmed(text)) + "|");
  expect_equal(whole, "|" + std::string(text));
}

}  // namespace
}  // namespace ballast

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return -1;
  const std::string text(data + 2, data + size);
  if (!ballast::is_utf8(text)) return -1;
  const auto formats = ballast::call_formats();
  ballast::check(formats[data[0] % formats.size()], ballast::Reasoning(data[1] % 3), text);
  return 0;
}
