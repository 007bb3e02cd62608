#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ballast {

// Cuts a stream of text before the first stop string to be completed, however the text is split.
class StopStrings {
 public:
  // None of `stops` is empty, and they outlast this object.
  explicit StopStrings(std::span<const std::string> stops) : stops_(stops) {}

  // Returns the text that can no longer be part of a stop string. Not to be called after a match.
  std::string add(std::string_view text);
  // At the end of the text: what was held back in vain.
  std::string flush();

  bool matched() const { return matched_; }

 private:
  std::span<const std::string> stops_;
  std::string held_;
  bool matched_ = false;
};

}  // namespace ballast
