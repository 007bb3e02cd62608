#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

// Tools for reading text that arrives in pieces, so that the result does not depend on where it was cut.
namespace ballast {

std::string_view trimmed(std::string_view text);

// The text that has arrived and has not been read.
class Scanner {
 public:
  using Markers = std::span<const std::string_view>;

  void add(std::string_view text);
  // No more will come, so what only begins a marker is text.
  void close() { closed_ = true; }

  std::string_view rest() const { return std::string_view(text_).substr(at_); }
  std::string_view take(size_t count);
  std::string_view take_space();

  struct Stretch {
    std::string_view text;
    std::optional<size_t> marker;  // that ended it, and has been taken too
  };
  // Takes all up to the first marker, or up to what may yet become one. Empty markers never match.
  Stretch take_until(Markers markers);

  enum class Match { no, yes, perhaps };
  // Takes the marker if the rest begins with it.
  Match take_marker(std::string_view marker);

 private:
  Match match(std::string_view text, std::string_view marker) const;

  std::string text_;
  size_t at_ = 0;
  bool closed_ = false;
};

// Follows the nesting of JSON, a byte at a time.
class JsonDepth {
 public:
  void add(char byte);
  int depth() const { return depth_; }
  bool in_string() const { return in_string_; }

 private:
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

// Copying and printing JSON recurse, so text is checked before it is parsed.
bool nests_deeper_than(std::string_view json, int most);

// Passes text on, but holds back space until more text follows it.
class SpaceTrimmer {
 public:
  // Appends to `output`. Space before all text is dropped if `trims_start`.
  void add(std::string_view text, bool trims_start, std::string& output);
  void flush(std::string& output) { output += held_; }

 private:
  std::string held_;
  bool started_ = false;
};

}  // namespace ballast
