#include "checkpoint/fp8.h"

#include <hwy/base.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/numbers.h"
#include "checkpoint/tiling.h"

namespace ballast {
namespace {

constexpr float kLargestFp8 = 448;

struct F32 {
  using Bits = uint32_t;
  static float widen(Bits bits) { return std::bit_cast<float>(bits); }
};
struct Bf16 {
  using Bits = uint16_t;
  static float widen(Bits bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
};
struct F16 {
  using Bits = uint16_t;
  static float widen(Bits bits) { return hwy::F32FromF16(hwy::float16_t::FromBits(bits)); }
};

// For magnitudes that round to 448 or less.
uint32_t encode(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  const uint32_t normal = ((magnitude + 0x7ffff + (magnitude >> 20 & 1)) >> 20) - (120 << 3);
  // Floats near 2^14 are 2^-9 apart, as FP8's subnormals are, so this sum rounds to one of those.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::abs(value) + 0x1p14F) & 0xff;
  return (bits >> 24 & 0x80) | (std::abs(value) < 0x1p-6F ? subnormal : normal);
}

// Calls visit(position, count, scale) on each line's part of each block, in stored order.
template <class Visit>
void for_each_run(Tile& tile, const Visit& visit) {
  const Rectangle stored = stored_rectangle(tile);
  const int column_blocks = divide_up(tile.columns, kScaleBlock);
  const int line_stride = tile.column_major ? 1 : column_blocks;
  const int run_stride = tile.column_major ? column_blocks : 1;
  for (int line = 0; line < stored.height; ++line) {
    for (int first = 0; first < stored.width; first += kScaleBlock) {
      visit(size_t(line) * stored.width + first, std::min(kScaleBlock, stored.width - first),
            tile.block_scales[line / kScaleBlock * line_stride + first / kScaleBlock * run_stride]);
    }
  }
}

template <class Format>
bool quantize(Tile& tile) {
  using Bits = Format::Bits;
  std::byte* const elements = tile.elements.data();
  const auto load = [elements](size_t position) {
    Bits bits;
    std::memcpy(&bits, elements + position * sizeof bits, sizeof bits);
    return bits;
  };

  // As integers, magnitudes keep their order, and infinities and NaNs come last.
  tile.block_scales.assign(divide_up(tile.rows, kScaleBlock) * divide_up(tile.columns, kScaleBlock), 0);
  bool finite = true;
  for_each_run(tile, [&](size_t position, int count, float& largest) {
    constexpr Bits kMagnitude = std::numeric_limits<Bits>::max() >> 1;
    Bits most = 0;
    for (int offset = 0; offset < count; ++offset)
      most = std::max<Bits>(most, load(position + offset) & kMagnitude);
    finite &= std::isfinite(Format::widen(most));
    largest = std::max(largest, Format::widen(most));
  });
  if (!finite) return false;
  for (float& scale : tile.block_scales) scale = std::isnormal(scale / kLargestFp8) ? scale / kLargestFp8 : 1;

  // The codes are shorter than what they replace, so they never overwrite what is still to be read.
  for_each_run(tile, [&](size_t position, int count, float scale) {
    std::array<uint32_t, kScaleBlock> codes;
    for (int offset = 0; offset < count; ++offset)
      codes[offset] = encode(Format::widen(load(position + offset)) / scale);
    for (int offset = 0; offset < count; ++offset)
      elements[position + offset] = static_cast<std::byte>(codes[offset]);
  });
  tile.dtype = Dtype::fp8;
  tile.elements.resize(size_t(tile.rows) * tile.columns);
  return true;
}

}  // namespace

bool has_nan_code(std::span<const std::byte> codes) {
  uint8_t most = 0;
  for (const std::byte code : codes) most = std::max<uint8_t>(most, static_cast<uint8_t>(code) | 0x80);
  return most == 0xff;
}

bool quantize_block_wise(Tile& tile) {
  if (tile.dtype == Dtype::bf16) return quantize<Bf16>(tile);
  return tile.dtype == Dtype::f16 ? quantize<F16>(tile) : quantize<F32>(tile);
}

}  // namespace ballast
