#pragma once

#include <span>
#include <vector>

#include "base/region.h"

namespace ballast {

// Rows of floats, each aligned to a cache line.
class RowBuffer {
 public:
  RowBuffer(size_t rows, size_t width);
  static size_t bytes(size_t rows, size_t width);

  std::span<float> operator[](size_t row) const { return {starts_[row], width_}; }
  std::span<float* const> first(size_t rows) const { return {starts_.data(), rows}; }

  // Moves these rows, which ascend, to the front.
  void keep(std::span<const int> rows) const;

 private:
  size_t width_;
  Region memory_;
  std::vector<float*> starts_;
};

}  // namespace ballast
