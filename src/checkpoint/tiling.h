#pragma once

#include "base/weights.h"

namespace ballast {

// A part of an array as it lies in memory or in a file: `height` lines of `width` consecutive elements.
struct Rectangle {
  int top = 0;
  int left = 0;
  int height = 0;
  int width = 0;
};

Rectangle stored_rectangle(const Tile& tile);

// Cuts a matrix into tiles that fit in L2 and are made of few, long runs of its stored order.
class Tiling {
 public:
  Tiling(const MatrixRef& matrix, Dtype dtype, bool column_major);

  int count() const { return across_ * down_; }

  // Sets all of the tile but the contents of its elements, and leaves it without scales.
  void shape(int index, Tile& tile) const;

 private:
  Dtype dtype_;
  bool column_major_;
  Rectangle whole_;
  Rectangle first_;
  int across_ = 0;
  int down_ = 0;
};

}  // namespace ballast
