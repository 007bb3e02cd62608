#pragma once

#include <list>
#include <span>
#include <unordered_map>
#include <vector>

#include "cluster/generation.h"

namespace ballast {

// A name for each whole page of the tokens, which depends on the salt and on all tokens up to there.
std::vector<uint64_t> name_pages(const Generation& generation);

// The front end's guess at what one rank has cached. A wrong guess costs time and nothing else.
class PrefixMemory {
 public:
  explicit PrefixMemory(size_t pages) : capacity_(pages) {}

  void remember(std::span<const uint64_t> pages);
  size_t count_known(std::span<const uint64_t> pages) const;

 private:
  size_t capacity_;
  std::list<uint64_t> by_age_;  // oldest first
  std::unordered_map<uint64_t, std::list<uint64_t>::iterator> places_;
};

}  // namespace ballast
