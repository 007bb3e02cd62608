#pragma once

#include "placement/placement.h"
#include "placement/search/board.h"

namespace ballast::search {

// The placement in use. An expert on a rank where this lacks it is a move.
class Origin {
 public:
  Origin(const LayerPlacement& placement, size_t experts);

  const LayerPlacement& placement() const { return placement_; }
  std::span<const int> ranks_with(int expert) const {
    return {ranks_.data() + firsts_[expert], ranks_.data() + firsts_[expert + 1]};
  }
  bool holds(int rank, int expert) const { return std::ranges::binary_search(ranks_with(expert), rank); }

  // As much of it as fits the layout.
  std::vector<int> slots(const Layout& layout) const;
  int moves(const Board& board) const;

  // The same ranks' worth of experts, exchanged among equal ranks so that more of them stay.
  Board match_ranks(const Board& board) const;

 private:
  const LayerPlacement& placement_;
  std::vector<int> firsts_;
  std::vector<int> ranks_;
};

}  // namespace ballast::search
