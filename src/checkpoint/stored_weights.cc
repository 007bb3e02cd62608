#include "checkpoint/stored_weights.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "checkpoint/fp8.h"
#include "checkpoint/tiling.h"

namespace ballast {
namespace {

void read_rectangle(const StoredArray& array, const Rectangle& part, std::span<std::byte> bytes) {
  const File& file = *array.tensor->file;
  const uint64_t element_bytes = bytes_of(array.dtype);
  const uint64_t line_bytes = element_bytes * array.width;
  file.read_runs(array.begin + line_bytes * part.top + element_bytes * part.left, line_bytes,
                 element_bytes * part.width, bytes);
  file.check_unchanged();
}

std::vector<float> read_floats(const StoredArray& array, const Rectangle& part) {
  std::vector<float> values(size_t(part.height) * part.width);
  std::vector<std::byte> bytes(values.size() * bytes_of(array.dtype));
  read_rectangle(array, part, bytes);
  for (size_t position = 0; position < values.size(); ++position) {
    values[position] = widen(array.dtype, bytes.data(), position);
    if (!std::isfinite(values[position])) fail("{} holds {}", array.tensor->describe(), values[position]);
  }
  return values;
}

bool is_column_major(const MatrixRef& matrix, const StoredMatrix& stored) {
  return stored.transposed != (matrix.cut && matrix.cut->transposed);
}

// Where a tile lies in its tensor, and in the tensor's grid of scales.
class Footprint {
 public:
  Footprint(const MatrixRef& matrix, const StoredMatrix& stored, const Tile& tile)
      : values_(stored_rectangle(tile)) {
    (stored.transposed ? values_.left : values_.top) +=
        stored.first_output + (matrix.cut ? matrix.cut->first_row : 0);
    if (stored.form == ScaleForm::block) scale_height_ = scale_width_ = kScaleBlock;
    if (stored.form == ScaleForm::channel) (stored.transposed ? scale_width_ : scale_height_) = 1;
    scales_.top = values_.top / scale_height_;
    scales_.left = values_.left / scale_width_;
    scales_.height = (values_.top + values_.height - 1) / scale_height_ + 1 - scales_.top;
    scales_.width = (values_.left + values_.width - 1) / scale_width_ + 1 - scales_.left;
  }

  const Rectangle& values() const { return values_; }
  const Rectangle& scales() const { return scales_; }

  // The position within scales() for an element of a line of values().
  size_t scale_position(int line, int element) const {
    return size_t((values_.top + line) / scale_height_ - scales_.top) * scales_.width +
           ((values_.left + element) / scale_width_ - scales_.left);
  }

 private:
  Rectangle values_;
  Rectangle scales_;
  int scale_height_ = std::numeric_limits<int>::max();  // of the values that share a scale
  int scale_width_ = std::numeric_limits<int>::max();
};

void multiply_out(const Footprint& footprint, const std::vector<float>& scales, Tile& tile) {
  std::vector<std::byte> products(tile.elements.size() * sizeof(float));
  size_t position = 0;
  for (int line = 0; line < footprint.values().height; ++line) {
    for (int element = 0; element < footprint.values().width; ++element, ++position) {
      const float product =
          widen(Dtype::fp8, tile.elements.data(), position) * scales[footprint.scale_position(line, element)];
      std::memcpy(&products[position * sizeof product], &product, sizeof product);
    }
  }
  tile.elements = std::move(products);
  tile.dtype = Dtype::f32;
}

void arrange_scales(const Footprint& footprint, ScaleForm form, const std::vector<float>& scales,
                    Tile& tile) {
  if (form == ScaleForm::channel) tile.row_scales = scales;
  for (int row = 0; row < tile.rows; row += kScaleBlock) {
    for (int column = 0; column < tile.columns; column += kScaleBlock) {
      const size_t position =
          tile.column_major ? footprint.scale_position(column, row) : footprint.scale_position(row, column);
      tile.block_scales.push_back(form == ScaleForm::channel ? 1 : scales[position]);
    }
  }
}

class StoredWeights final : public WeightSource {
 public:
  StoredWeights(std::unique_ptr<TensorTable> table, Binding binding, bool quantize)
      : table_(std::move(table)), binding_(std::move(binding)), quantize_(quantize) {}

  Dtype dtype(const MatrixRef& matrix) const override {
    const auto found = binding_.matrices.find(matrix.name);
    const bool bound = found != binding_.matrices.end();
    if (bound && found->second.widened) return Dtype::f32;
    if (quantize_ && matrix.quantizable) return Dtype::fp8;
    return bound ? found->second.values.dtype : Dtype::bf16;
  }

  int tile_count(const MatrixRef& matrix) const override {
    return tiling(matrix, binding_.matrices.at(matrix.name)).count();
  }

  // Until convert(), `block_scales` holds the tile's part of the stored scales, in their stored order.
  void read(const MatrixRef& matrix, int tile_index, Tile& tile) const override {
    const StoredMatrix& stored = binding_.matrices.at(matrix.name);
    tiling(matrix, stored).shape(tile_index, tile);
    const Footprint footprint(matrix, stored, tile);
    read_rectangle(stored.values, footprint.values(), tile.elements);
    if (stored.scales) tile.block_scales = read_floats(*stored.scales, footprint.scales());
  }

  void convert(const MatrixRef& matrix, Tile& tile) const override {
    const StoredMatrix& stored = binding_.matrices.at(matrix.name);
    if (!stored.scales) {
      if (quantize_ && matrix.quantizable && !quantize_block_wise(tile)) {
        fail("{} cannot be quantized: it holds a value that is not finite", stored.values.tensor->describe());
      }
      return;
    }
    if (has_nan_code(tile.elements)) fail("{} holds an FP8 NaN", stored.values.tensor->describe());
    const Footprint footprint(matrix, stored, tile);
    const std::vector<float> scales = std::exchange(tile.block_scales, {});
    if (stored.widened) {
      multiply_out(footprint, scales, tile);
    } else {
      arrange_scales(footprint, stored.form, scales, tile);
    }
  }

  std::vector<float> read(const VectorRef& vector) const override {
    return read_floats(binding_.vectors.at(vector.name), {.height = 1, .width = vector.size});
  }

 private:
  static Tiling tiling(const MatrixRef& matrix, const StoredMatrix& stored) {
    return {matrix, stored.values.dtype, is_column_major(matrix, stored)};
  }

  std::unique_ptr<TensorTable> table_;
  Binding binding_;
  bool quantize_;
};

}  // namespace

std::unique_ptr<WeightSource> stored_weights(std::unique_ptr<TensorTable> table, Binding binding,
                                             bool quantize) {
  return std::make_unique<StoredWeights>(std::move(table), std::move(binding), quantize);
}

}  // namespace ballast
