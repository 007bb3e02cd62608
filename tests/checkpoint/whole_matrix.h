#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "base/weights.h"

namespace ballast {

// A matrix's values, row by row. Checks that its tiles keep to what weights.h promises.
inline std::vector<float> whole_matrix(const WeightSource& source, const MatrixRef& matrix) {
  std::vector<float> values(size_t(matrix.rows) * matrix.columns);
  size_t filled = 0;
  Tile tile;
  for (int index = 0; index < source.tile_count(matrix); ++index) {
    source.read(matrix, index, tile);
    source.convert(matrix, tile);
    EXPECT_EQ(tile.dtype, source.dtype(matrix));
    EXPECT_EQ(tile.block_scales.empty(), tile.dtype != Dtype::fp8);
    EXPECT_TRUE(tile.first_row % kScaleBlock == 0 && tile.first_column % kScaleBlock == 0);
    for (int row = 0; row < tile.rows; ++row) {
      for (int column = 0; column < tile.columns; ++column, ++filled) {
        values.at(size_t(tile.first_row + row) * matrix.columns + tile.first_column + column) =
            tile.value(row, column);
      }
    }
  }
  EXPECT_EQ(filled, values.size());
  return values;
}

}  // namespace ballast
