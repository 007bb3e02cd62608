#include "app/suggestion.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ballast {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> distances(to.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const char letter : from) {
    size_t diagonal = distances[0]++;
    for (size_t i = 1; i <= to.size(); ++i) {
      const size_t replaced = diagonal + (letter != to[i - 1] ? 1 : 0);
      diagonal = std::exchange(distances[i], std::min({replaced, distances[i] + 1, distances[i - 1] + 1}));
    }
  }
  return distances.back();
}

}  // namespace

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
  const auto distance = [&](const std::string& each) { return edit_distance(name, each); };
  const std::string nearest = std::ranges::min(known, {}, distance);
  return distance(nearest) <= std::max<size_t>(2, name.size() / 3) ? "; did you mean " + nearest + "?" : "";
}

}  // namespace ballast
