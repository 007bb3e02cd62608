#include "text/scanner.h"

#include <algorithm>
#include <utility>

namespace ballast {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

}  // namespace

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

void Scanner::add(std::string_view text) {
  text_.erase(0, std::exchange(at_, 0));
  text_ += text;
}

std::string_view Scanner::take(size_t count) {
  const std::string_view taken = rest().substr(0, count);
  at_ += taken.size();
  return taken;
}

std::string_view Scanner::take_space() { return take(rest().find_first_not_of(kSpace)); }

Scanner::Match Scanner::match(std::string_view text, std::string_view marker) const {
  if (marker.empty()) return Match::no;
  return text.starts_with(marker)               ? Match::yes
         : !closed_ && marker.starts_with(text) ? Match::perhaps
                                                : Match::no;
}

Scanner::Match Scanner::take_marker(std::string_view marker) {
  const Match found = match(rest(), marker);
  if (found == Match::yes) take(marker.size());
  return found;
}

Scanner::Stretch Scanner::take_until(Markers markers) {
  const std::string_view text = rest();
  for (size_t at = 0; at < text.size(); ++at) {
    for (size_t number = 0; number < markers.size(); ++number) {
      const Match found = match(text.substr(at), markers[number]);
      if (found == Match::perhaps) return {take(at)};
      if (found == Match::yes) return {take(at + markers[number].size()).substr(0, at), number};
    }
  }
  return {take(text.size())};
}

void JsonDepth::add(char byte) {
  if (std::exchange(escaped_, false)) return;
  if (byte == '"') {
    in_string_ = !in_string_;
  } else if (in_string_) {
    escaped_ = byte == '\\';
  } else {
    depth_ += byte == '{' || byte == '[' ? 1 : byte == '}' || byte == ']' ? -1 : 0;
  }
}

bool nests_deeper_than(std::string_view json, int most) {
  JsonDepth nesting;
  for (const char byte : json) {
    nesting.add(byte);
    if (nesting.depth() > most) return true;
  }
  return false;
}

void SpaceTrimmer::add(std::string_view text, bool trims_start, std::string& output) {
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) {
    held_ += text;
    return;
  }
  const size_t end = text.find_last_not_of(kSpace) + 1;
  if (std::exchange(started_, true) || !trims_start) output.append(held_).append(text.substr(0, first));
  output += text.substr(first, end - first);
  held_ = text.substr(end);
}

}  // namespace ballast
