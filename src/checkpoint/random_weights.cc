#include "checkpoint/random_weights.h"

#include <hwy/base.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <tuple>

#include "base/numbers.h"
#include "checkpoint/fp8.h"
#include "checkpoint/tiling.h"

namespace ballast {
namespace {

constexpr double kWeightDeviation = 0.02;

// Large, so that a token's own embedding outweighs what the layers add, which is much the same for all
// tokens and would send them to the same experts.
constexpr double kEmbeddingDeviation = 2;

constexpr int kPoolSize = kScaleBlock * kScaleBlock;

// One block of normally distributed values. Matrices are pieced together from runs of it.
Tile make_pool(double deviation) {
  Tile pool{.rows = kScaleBlock, .columns = kScaleBlock, .dtype = Dtype::bf16};
  pool.elements.resize(kPoolSize * bytes_of(pool.dtype));
  for (int position = 0; position < kPoolSize; ++position) {
    // Each value is there with both signs: any mean would be common to all rows, and add up over a matrix.
    const double radius = std::sqrt(-2 * std::log(1 - random_fraction(1, position % (kPoolSize / 2))));
    const double angle = 2 * std::numbers::pi * random_fraction(2, position % (kPoolSize / 2));
    const double sign = position < kPoolSize / 2 ? 1 : -1;
    const auto value = hwy::BF16FromF32(static_cast<float>(sign * deviation * radius * std::cos(angle)));
    std::memcpy(&pool.elements[position * sizeof value], &value, sizeof value);
  }
  return pool;
}

class RandomWeights final : public WeightSource {
 public:
  explicit RandomWeights(bool fp8) {
    if (fp8) std::ignore = quantize_block_wise(quantizable_);
  }

  Dtype dtype(const MatrixRef& matrix) const override { return pool_of(matrix).dtype; }
  int tile_count(const MatrixRef& matrix) const override {
    return Tiling(matrix, dtype(matrix), false).count();
  }

  void read(const MatrixRef& matrix, int tile_index, Tile& tile) const override {
    const Tile& pool = pool_of(matrix);
    Tiling(matrix, pool.dtype, false).shape(tile_index, tile);
    const uint64_t matrix_key =
        random_bits(std::hash<std::string>{}(matrix.name), matrix.cut ? matrix.cut->first_row : 0);
    const uint64_t key = random_bits(matrix_key, tile_index);
    const size_t element_bytes = bytes_of(pool.dtype);
    const size_t run_bytes = kScaleBlock * element_bytes;
    for (size_t done = 0; done < tile.elements.size(); done += run_bytes) {
      const size_t start = random_bits(key, done) % (kPoolSize - kScaleBlock) * element_bytes;
      std::memcpy(&tile.elements[done], &pool.elements[start],
                  std::min(run_bytes, tile.elements.size() - done));
    }
    if (pool.dtype == Dtype::fp8) {
      tile.block_scales.assign(divide_up(tile.rows, kScaleBlock) * divide_up(tile.columns, kScaleBlock),
                               pool.block_scales[0]);
    }
  }

  void convert(const MatrixRef&, Tile&) const override {}

  std::vector<float> read(const VectorRef& vector) const override {
    return std::vector(vector.size, vector.name.ends_with("norm.weight") ? 1.0F : 0.0F);
  }

 private:
  const Tile& pool_of(const MatrixRef& matrix) const {
    if (matrix.quantizable) return quantizable_;
    return matrix.name.ends_with("embed_tokens.weight") ? embeddings_ : unquantizable_;
  }

  Tile embeddings_ = make_pool(kEmbeddingDeviation);
  Tile unquantizable_ = make_pool(kWeightDeviation);
  Tile quantizable_ = unquantizable_;
};

}  // namespace

std::unique_ptr<WeightSource> random_weights(bool fp8) { return std::make_unique<RandomWeights>(fp8); }

}  // namespace ballast
