#include "backends/host/row_buffer.h"

#include <cstring>

#include "base/numbers.h"

namespace ballast {
namespace {

constexpr size_t kLineFloats = 16;

// An odd number of cache lines, so that a column does not fall into one cache set.
size_t stride(size_t width) { return (divide_up(width, kLineFloats) | 1) * kLineFloats; }

}  // namespace

RowBuffer::RowBuffer(size_t rows, size_t width)
    : width_(width), memory_(bytes(rows, width), Region::Pages::huge), starts_(rows) {
  for (size_t row = 0; row < rows; ++row) starts_[row] = memory_.data<float>() + row * stride(width);
}

size_t RowBuffer::bytes(size_t rows, size_t width) { return rows * stride(width) * sizeof(float); }

void RowBuffer::keep(std::span<const int> rows) const {
  for (size_t kept = 0; kept < rows.size(); ++kept) {
    std::memmove(starts_[kept], starts_[rows[kept]], width_ * sizeof(float));
  }
}

}  // namespace ballast
