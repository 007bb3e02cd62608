#include "deployment/prefix_memory.h"

#include <algorithm>
#include <ranges>

#include "base/hash.h"
#include "program/step.h"

namespace ballast {

std::vector<uint64_t> name_pages(const Generation& generation) {
  std::vector<uint64_t> names;
  uint64_t name = hash_text(generation.cache_salt);
  for (std::span rest(generation.prompt); rest.size() >= kPageTokens; rest = rest.subspan(kPageTokens))
    names.push_back(name = hash_bytes(std::as_bytes(rest.first(kPageTokens)), name));
  return names;
}

// As in a rank, a page is forgotten no sooner than those after it.
void PrefixMemory::remember(std::span<const uint64_t> pages) {
  for (const uint64_t page : pages | std::views::reverse) {
    const auto [place, added] = places_.try_emplace(page);
    if (!added) by_age_.erase(place->second);
    place->second = by_age_.insert(by_age_.end(), page);
  }
  for (; by_age_.size() > capacity_; by_age_.pop_front()) places_.erase(by_age_.front());
}

size_t PrefixMemory::count_known(std::span<const uint64_t> pages) const {
  return std::ranges::partition_point(pages, [&](uint64_t page) { return places_.contains(page); }) -
         pages.begin();
}

}  // namespace ballast
