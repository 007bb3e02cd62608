#pragma once

#include <cstddef>

#include "base/numbers.h"
#include "base/weights.h"

namespace ballast::cpu {

enum class Format {
  f32,
  f16,
  bf16,
  bf16_exact,  // multiplied with float32 activations, even where bfloat16 ones would be faster
  fp8,
  int8,  // the integer formats are rotated, and have a bfloat16 scale for each channel of each block
  int4,
};

constexpr bool is_integer(Format format) { return format == Format::int8 || format == Format::int4; }

// The format that keeps the stored values.
constexpr Format format_of(Dtype dtype) {
  return dtype == Dtype::f32    ? Format::f32
         : dtype == Dtype::f16  ? Format::f16
         : dtype == Dtype::bf16 ? Format::bf16
                                : Format::fp8;
}

// Each sum is taken over this many inputs, then scaled and added to those before it.
inline constexpr int kBlock = kScaleBlock;
// Output channels are shared out among threads in runs of this many.
inline constexpr int kBand = 64;

// A matrix in the order in which the kernels read it: panels of four vectors of channels, each a series of
// blocks. A vector's lanes are channels, so no sum depends on how many rows or threads there are. The order
// within a block depends on the instruction set; the sizes do not.
struct PackedMatrix {
  Format format = Format::f32;
  int channels = 0;
  int inputs = 0;
  std::byte* data = nullptr;

  int blocks() const { return divide_up(inputs, kBlock); }
  size_t padded_channels() const { return round_up(channels, kBand); }

  // Of one channel in one block.
  size_t block_bytes() const {
    switch (format) {
      case Format::f32:
        return kBlock * 4;
      case Format::fp8:
        return kBlock;
      case Format::int8:
        return kBlock + 2;
      case Format::int4:
        return kBlock / 2 + 2;
      default:
        return kBlock * 2;
    }
  }
  std::byte* panel(size_t first_channel) const { return data + first_channel * blocks() * block_bytes(); }

  // FP8's scales follow the panels.
  float* channel_scales() const { return reinterpret_cast<float*>(panel(padded_channels())); }
  float* block_scales(size_t channel) const {
    return channel_scales() + padded_channels() + channel / kBlock * blocks();
  }

  size_t bytes() const {
    const size_t scales =
        format == Format::fp8 ? padded_channels() + divide_up(channels, kBlock) * blocks() : 0;
    return round_up(padded_channels() * blocks() * block_bytes() + scales * sizeof(float), 64);
  }
};

}  // namespace ballast::cpu
