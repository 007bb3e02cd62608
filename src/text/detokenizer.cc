#include "text/detokenizer.h"

#include <algorithm>
#include <utility>

#include "text/utf8.h"

namespace ballast {
namespace {

constexpr std::string_view kReplacement = "\uFFFD";

}  // namespace

Detokenizer::Detokenizer(const Vocabulary& vocabulary, Options options)
    : vocabulary_(vocabulary),
      options_(options),
      expects_padding_(vocabulary.pads_first_word && !options.continues_text) {}

std::string Detokenizer::add(Token token) {
  std::string_view bytes = vocabulary_.bytes(token);
  const bool is_skipped = options_.skip_special_tokens && vocabulary_.is_special(token) &&
                          !(options_.keeps_markers && std::ranges::count(vocabulary_.in_markers, token) != 0);
  if (bytes.empty() || is_skipped) return {};
  if (std::exchange(expects_padding_, false) && bytes.front() == ' ') bytes.remove_prefix(1);
  unfinished_ += bytes;

  std::string text;
  std::string_view rest = unfinished_;
  while (!rest.empty()) {
    const Utf8Start start = read_utf8(rest);
    if (start.kind == Utf8Start::Kind::unfinished) break;
    text += start.kind == Utf8Start::Kind::character ? rest.substr(0, start.size) : kReplacement;
    rest.remove_prefix(start.size);
  }
  unfinished_.erase(0, unfinished_.size() - rest.size());
  return text;
}

std::string Detokenizer::flush() {
  return std::string(std::exchange(unfinished_, {}).empty() ? "" : kReplacement);
}

std::string detokenize(const Vocabulary& vocabulary, std::span<const Token> tokens,
                       bool skip_special_tokens) {
  Detokenizer detokenizer(vocabulary, {.skip_special_tokens = skip_special_tokens});
  std::string text;
  for (const Token token : tokens) text += detokenizer.add(token);
  return text + detokenizer.flush();
}

}  // namespace ballast
