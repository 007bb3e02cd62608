#pragma once

#include <span>

#include "backends/cpu/kernels/matmul.h"
#include "program/program.h"
#include "program/step.h"

namespace ballast::cpu {

// One head's part of each page of one sequence. It holds bfloat16 in panels, as a PackedMatrix does:
// the keys with a position for each channel, then the values with a position for each input.
struct HeadCache {
  CacheShape shape;
  std::byte* in_first_page = nullptr;  // of the whole pool
  size_t page_bytes = 0;
  std::span<const PageId> pages;

  static size_t key_bytes(const CacheShape& shape) { return round_up(shape.key_width, 2) * kPageTokens * 2; }
  static size_t bytes(const CacheShape& shape) {
    return key_bytes(shape) + round_up(shape.value_width, kBand) * kPageTokens * 2;
  }

  std::byte* keys(int position) const {
    return in_first_page + index(pages[position / kPageTokens]) * page_bytes;
  }
  std::byte* values(int position) const { return keys(position) + key_bytes(shape); }
};

// Stores the key's elements from `first` on. Values are stored in the order of their positions.
void store_key(const HeadCache& cache, int position, int first, std::span<const float> key);
void store_value(const HeadCache& cache, int position, std::span<const float> value);

// The most queries in one call of attend().
inline constexpr int kMostQueries = 48;

// The softmax is brought up to date at each multiple of this position. That does not depend on how a
// prompt was cut into steps, so neither does the result.
inline constexpr int kSegment = 256;

struct Query {
  const float* values;
  float* output;
  int position;
};

// One thread's scratch memory.
struct AttentionWorkspace {
  explicit AttentionWorkspace(int most_width);

  Region queries;
  Region scores;
  Region weights;
  Region sums;
  Region turned_values;
  Region strip;
};

// Causal attention of queries whose positions ascend. The cache's values are `output_width` wide, and are
// the start of its keys if it has none of its own.
void attend(const HeadCache& cache, std::span<const Query> queries, float scale, int output_width,
            const AttentionWorkspace& workspace);

}  // namespace ballast::cpu
