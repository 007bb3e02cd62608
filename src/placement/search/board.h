#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "placement/search/layout.h"

// A build for any x86-64, as pip's is, also gets an AVX2 version of these functions, with the same results.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__AVX2__) && !defined(__clang__)
#define BALLAST_VECTORIZED __attribute__((target_clones("avx2", "default"), flatten))
#else
#define BALLAST_VECTORIZED
#endif

namespace ballast::search {

inline constexpr int kNone = -1;

// A gain below this may be rounding.
inline constexpr float kNoise = 2e-6F;

// One layer's slots as a search changes them, with the ranks' times kept up to date.
class Board {
 public:
  // `loads` sum to 1 at most. A slot may hold kNone.
  Board(const Layout& layout, std::span<const float> loads, std::vector<int> experts);

  const Layout& layout() const { return *layout_; }
  std::span<const float> loads() const { return loads_; }
  const std::vector<int>& experts() const { return experts_; }
  int expert(int slot) const { return experts_[slot]; }
  int copies(int expert) const { return copies_[expert]; }
  bool holds(int rank, int expert) const;

  // Calls visit(slot) for each copy.
  void for_copies(int expert, const auto& visit) const {
    for (int slot = first_copies_[expert]; slot != kNone; slot = next_copies_[slot]) visit(slot);
  }

  // By slot: its share of its expert's load, and the load of the rest of its rank.
  const float* shares() const { return shares_.data(); }
  const float* rests() const { return rests_.data(); }

  std::span<const float> times() const { return times_; }
  int slowest() const;
  float peak() const { return times_[slowest()]; }

  void put(int slot, int expert);
  void swap(int slot, int other);

  // Changes can be taken back, to any earlier mark.
  size_t mark() const { return changes_.size(); }
  void undo(size_t mark);

 private:
  struct Change {
    int slot;
    int other;   // of a swap, or kNone
    int expert;  // that put() replaced
  };

  void link(int slot, int expert);
  void unlink(int slot);
  void replace(int slot, int expert);
  void exchange(int slot, int other);
  void sum_rank(int rank);

  const Layout* layout_;
  std::span<const float> loads_;
  std::vector<int> experts_;
  std::vector<int> copies_;
  std::vector<int> first_copies_;
  std::vector<int> next_copies_;
  std::vector<float> shares_;
  std::vector<float> rests_;
  std::vector<float> times_;
  std::vector<Change> changes_;
};

struct Choice {
  float score = 0;
  int slot = kNone;
};

// The slot with the highest positive score(slot), or none. The position rides in the score's lowest bits, so
// that the loop is one vectorized maximum.
inline Choice best_slot(Span slots, const auto& score) {
  const auto mask = static_cast<int32_t>(std::bit_ceil(static_cast<uint32_t>(slots.size())) - 1);
  int32_t best = 0;
  for (int slot = slots.begin; slot < slots.end; ++slot) {
    best = std::max(best, (std::bit_cast<int32_t>(score(slot)) & ~mask) | (slot - slots.begin));
  }
  if (best <= mask) return {};
  return {std::bit_cast<float>(best & ~mask), slots.begin + (best & mask)};
}

}  // namespace ballast::search
