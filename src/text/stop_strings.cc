#include "text/stop_strings.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace ballast {

std::string StopStrings::add(std::string_view text) {
  held_ += text;
  size_t release = held_.size();
  size_t match_end = std::string::npos;
  for (const std::string& stop : stops_) {
    const size_t start = held_.find(stop);
    if (start == std::string::npos) continue;
    std::tie(match_end, release) =
        std::min(std::pair(match_end, release), std::pair(start + stop.size(), start));
  }
  matched_ = match_end != std::string::npos;
  if (matched_) return std::exchange(held_, {}).substr(0, release);

  const auto begins_a_stop = [&](std::string_view tail) {
    return std::ranges::any_of(stops_, [&](const std::string& stop) { return stop.starts_with(tail); });
  };
  release = 0;
  while (release < held_.size() && !begins_a_stop(std::string_view(held_).substr(release))) ++release;
  std::string released = held_.substr(0, release);
  held_.erase(0, release);
  return released;
}

std::string StopStrings::flush() { return std::exchange(held_, {}); }

}  // namespace ballast
