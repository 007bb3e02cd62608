#include "checkpoint/tiling.h"

#include <algorithm>

#include "base/numbers.h"

namespace ballast {
namespace {

constexpr int kUsualTileBytes = 256 << 10;

// Whole lines are the quickest to read, so lines are cut only when a block of them would overflow L2.
constexpr int kLongestRunBytes = 6 << 10;

}  // namespace

Rectangle stored_rectangle(const Tile& tile) {
  if (tile.column_major) return {tile.first_column, tile.first_row, tile.columns, tile.rows};
  return {tile.first_row, tile.first_column, tile.rows, tile.columns};
}

Tiling::Tiling(const MatrixRef& matrix, Dtype dtype, bool column_major)
    : dtype_(dtype),
      column_major_(column_major),
      whole_(
          stored_rectangle({.rows = matrix.rows, .columns = matrix.columns, .column_major = column_major})) {
  const int element_bytes = static_cast<int>(bytes_of(dtype));
  const int runs = divide_up(whole_.width * element_bytes, kLongestRunBytes);
  first_.width = round_up(divide_up(whole_.width, runs), kScaleBlock);
  first_.height = std::max(1, kUsualTileBytes / (first_.width * element_bytes * kScaleBlock)) * kScaleBlock;
  across_ = divide_up(whole_.width, first_.width);
  down_ = divide_up(whole_.height, first_.height);
}

void Tiling::shape(int index, Tile& tile) const {
  tile.first_row = index / across_ * first_.height;
  tile.first_column = index % across_ * first_.width;
  tile.rows = std::min(first_.height, whole_.height - tile.first_row);
  tile.columns = std::min(first_.width, whole_.width - tile.first_column);
  if (column_major_) {
    std::swap(tile.first_row, tile.first_column);
    std::swap(tile.rows, tile.columns);
  }
  tile.dtype = dtype_;
  tile.column_major = column_major_;
  tile.elements.resize(bytes_of(dtype_) * tile.rows * tile.columns);
  tile.block_scales.clear();
  tile.row_scales.clear();
}

}  // namespace ballast
