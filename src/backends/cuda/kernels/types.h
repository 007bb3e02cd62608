#pragma once

#include <cstddef>
#include <cstdint>

#include "base/numbers.h"

#ifdef __CUDACC__
#define BALLAST_BOTH __host__ __device__ __forceinline__
#else
#define BALLAST_BOTH inline
#endif

// What the host and the kernels both know. Every pointer is to the device's memory.
namespace ballast::cuda {

using Bf16 = uint16_t;

inline constexpr int kWarp = 32;
// A matrix lies in strips of this many channels, and a strip in slabs of this many inputs.
inline constexpr int kStrip = 16;
inline constexpr int kSlab = 64;

BALLAST_BOTH constexpr int padded(int width) { return round_up(width, kSlab); }

template <class T>
struct Rows {
  T* data = nullptr;
  int stride = 0;

  BALLAST_BOTH T* operator[](int row) const { return data + size_t(row) * stride; }
  BALLAST_BOTH Rows from(int row, int column = 0) const { return {(*this)[row] + column, stride}; }
};

// Each format's value is its element's size.
enum class Format : int { fp8 = 1, bf16 = 2, f32 = 4 };

struct Matrix {
  std::byte* data = nullptr;
  Format format = Format::bf16;
  int channels = 0;
  int inputs = 0;

  BALLAST_BOTH int strips() const { return divide_up(channels, kStrip); }
  BALLAST_BOTH int slabs() const { return divide_up(inputs, kSlab); }
  BALLAST_BOTH int slab_bytes() const { return kStrip * kSlab * int(format); }
  BALLAST_BOTH size_t slab_offset(int strip, int slab) const {
    return (size_t(strip) * slabs() + slab) * slab_bytes();
  }

  // A slab is rounds of 16 bytes for each lane of a warp. Lane 4g + t has inputs 16t to 16t + 15 of channel
  // g, and then of channel g + 8. In FP8, the two middle bytes of each word are swapped.
  BALLAST_BOTH size_t offset(int channel, int input) const {
    const int size = int(format);
    const int in_lane =
        format == Format::fp8 ? (input & 12) | (input & 1) << 1 | (input & 2) >> 1 : input % 16 * size;
    const int round = channel % kStrip / 8 * size + in_lane / 16;
    const int lane = channel % 8 * 4 + input % kSlab / 16;
    return slab_offset(channel / kStrip, input / kSlab) + (round * kWarp + lane) * 16 + in_lane % 16;
  }

  // FP8's scales follow the strips: one for each channel, then one for each block of 128 by 128.
  BALLAST_BOTH int blocks_across() const { return divide_up(inputs, 128); }
  BALLAST_BOTH float* channel_scales() const {
    return reinterpret_cast<float*>(data + slab_offset(strips(), 0));
  }
  BALLAST_BOTH float* block_scales(int channel) const {
    return channel_scales() + channels + channel / 128 * blocks_across();
  }
  size_t bytes() const {
    const size_t scales =
        format == Format::fp8 ? channels + size_t(divide_up(channels, 128)) * blocks_across() : 0;
    return (slab_offset(strips(), 0) + scales * sizeof(float) + 255) / 256 * 256;
  }
};

struct RowInfo {
  int token;
  int position;
  int page;
  int source;  // the row that it was before KeepOutputs
};

// Up to 16 queries of one run that share a cached head. They are numbered token by token.
struct AttentionTask {
  int first_row;  // of the run
  int first_position;
  int first_query;
  int queries;
  const int* pages;
};

// The rows of a step, before or after KeepOutputs. Launches are sized for a bound, and read the real counts
// from here, so that one graph serves every step within its bound.
struct StepView {
  int rows;
  int tasks;
  const RowInfo* row_infos;
  const AttentionTask* attention_tasks;
};

// One of a token's experts, on its way.
struct Label {
  int expert;  // -1 in a row that only fills up the bound
  int rank;
  int ticket;  // its result's row, among those that this rank sends back to the token's
};

}  // namespace ballast::cuda
