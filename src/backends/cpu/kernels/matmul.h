#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "backends/cpu/kernels/packed_matrix.h"
#include "base/region.h"

namespace ballast::cpu {

// Rows that may lie anywhere, from one column on.
struct Rows {
  std::span<float* const> starts;
  size_t first_column = 0;

  float* operator[](size_t row) const { return starts[row] + first_column; }
  size_t size() const { return starts.size(); }
  Rows part(size_t first, size_t count) const { return {starts.subspan(first, count), first_column}; }
};

struct Affine {
  PackedMatrix weights;
  const float* bias = nullptr;
};

// outputs = scale * main(inputs), times silu(gate(inputs)) if there is a gate.
struct Product {
  Rows inputs;
  Affine main;
  Rows outputs;
  Affine gate;
  float scale = 1;
  bool narrow = false;  // the output rows hold bfloat16
};

// The most rows in one call of multiply().
inline constexpr size_t kChunkRows = 128;

// One thread's scratch memory.
struct alignas(64) MatmulWorkspace {
  explicit MatmulWorkspace(int most_inputs);

  // Inputs as the instructions take them. A gate and its main matrix may need two different forms.
  struct Prepared {
    Region words;
    Region scales;
    uint64_t inputs_id = 0;
    Format format = Format::f32;
  };
  std::array<Prepared, 2> prepared;

  alignas(64) std::array<std::array<float, kChunkRows * kBand>, 2> sums;
  std::array<uint32_t, kBlock * kBand> strip;
};

// Computes one band of the product's channels. `inputs_id` is not 0, and is the same in two calls only if
// the inputs are, which then need not be prepared again.
void multiply(const Product& product, int first_channel, uint64_t inputs_id, MatmulWorkspace& workspace);

}  // namespace ballast::cpu
