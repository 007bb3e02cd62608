#pragma once

#include "backends/cuda/device/device.h"
#include "backends/cuda/memory_map.h"

namespace ballast::cuda {

// What the host must know of some products to launch them together. All have the same number of inputs.
struct ProductShape {
  int blocks = 0;  // across the channels of the widest
  int slabs = 0;
  int slab_bytes = 0;
  bool has_floats = false;

  void include(const Matrix& matrix, bool gated);
  // The rows of one block, if each product has about this many.
  int block_rows(int usual_rows) const;
};

// `jobs` blocks of `block_rows`, at most, for each run of channels.
void launch_products(const Stream& stream, const MemoryMap& map, GemmArguments arguments,
                     const ProductShape& shape, int block_rows, int jobs);

}  // namespace ballast::cuda
