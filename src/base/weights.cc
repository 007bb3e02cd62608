#include "base/weights.h"

#include <hwy/base.h>

#include <bit>
#include <cstring>

#include "base/numbers.h"

namespace ballast {
namespace {

template <class T>
T load(const std::byte* elements, size_t position) {
  T value;
  std::memcpy(&value, elements + position * sizeof(T), sizeof(T));
  return value;
}

}  // namespace

float widen(Dtype dtype, const std::byte* elements, size_t position) {
  switch (dtype) {
    case Dtype::f16:
      return hwy::F32FromF16(hwy::float16_t::FromBits(load<uint16_t>(elements, position)));
    case Dtype::bf16:
      return std::bit_cast<float>(uint32_t{load<uint16_t>(elements, position)} << 16);
    case Dtype::fp8:
      return widen_fp8(load<uint8_t>(elements, position));
    default:
      return load<float>(elements, position);
  }
}

float Tile::block_scale(int row, int column) const {
  if (block_scales.empty()) return 1;
  return block_scales[row / kScaleBlock * divide_up(columns, kScaleBlock) + column / kScaleBlock];
}

float Tile::value(int row, int column) const {
  const size_t position = column_major ? size_t(column) * rows + row : size_t(row) * columns + column;
  const float scaled = widen(dtype, elements.data(), position) * block_scale(row, column);
  return row_scales.empty() ? scaled : scaled * row_scales[row];
}

}  // namespace ballast
