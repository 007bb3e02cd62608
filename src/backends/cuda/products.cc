#include "backends/cuda/products.h"

#include <algorithm>

namespace ballast::cuda {

void ProductShape::include(const Matrix& matrix, bool gated) {
  blocks = std::max(blocks, divide_up(matrix.channels, gated ? 64 : 128));
  slabs = matrix.slabs();
  has_floats |= matrix.format == Format::f32;
  if (matrix.format != Format::f32) slab_bytes = std::max(slab_bytes, matrix.slab_bytes());
}

int ProductShape::block_rows(int usual_rows) const {
  return has_floats || usual_rows <= NarrowGemm::kTokens ? NarrowGemm::kTokens : WideGemm::kTokens;
}

void launch_products(const Stream& stream, const MemoryMap& map, GemmArguments arguments,
                     const ProductShape& shape, int block_rows, int jobs) {
  arguments.slab_bytes = shape.slab_bytes;
  arguments.partials = map.partials;
  arguments.arrivals = map.arrivals;
  const bool is_narrow = block_rows == NarrowGemm::kTokens;
  // Too few blocks to fill the GPU share out the segments.
  const bool spreads = is_narrow && jobs * shape.blocks <= GemmArguments::kMostSpreadBlocks;
  const Grid grid{jobs, shape.blocks, spreads ? GemmArguments::segments(shape.slabs) : 1};
  const auto launch = [&](const auto& kernel) {
    stream.launch(kernel, grid, kernel.kStages * kernel.stage_bytes());
  };
  shape.has_floats ? launch(FloatGemm{arguments})
  : is_narrow      ? launch(NarrowGemm{arguments})
                   : launch(WideGemm{arguments});
}

}  // namespace ballast::cuda
