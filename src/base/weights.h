#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// How weights travel from a checkpoint to a back end, neither of which knows the other.
namespace ballast {

enum class Dtype { f32, f16, bf16, fp8 };  // fp8 is E4M3, without its two NaN codes

constexpr size_t bytes_of(Dtype dtype) { return dtype == Dtype::f32 ? 4 : dtype == Dtype::fp8 ? 1 : 2; }

constexpr float widen_fp8(uint32_t code) {
  const uint32_t magnitude = code & 0x7f;
  const float value = magnitude < 8 ? static_cast<float>(magnitude) * 0x1p-9F
                                    : std::bit_cast<float>((magnitude + (120 << 3)) << 20);
  return (code & 0x80) != 0 ? -value : value;
}

// Element `position` of an array of `dtype`.
float widen(Dtype dtype, const std::byte* elements, size_t position);

// The side of the squares that share an FP8 scale.
inline constexpr int kScaleBlock = 128;

// A matrix that a program needs: `rows` outputs by `columns` inputs.
struct MatrixRef {
  // For a matrix that is only some rows of its tensor.
  struct Cut {
    int tensor_rows = 0;
    int first_row = 0;
    bool transposed = false;  // the matrix is the transpose of those rows
  };

  std::string name;  // of the tensor, as Hugging Face's layout with one tensor per expert spells it
  int rows = 0;
  int columns = 0;
  bool quantizable = true;  // false for embeddings, routers and the output head
  std::optional<Cut> cut;
};

struct VectorRef {
  std::string name;
  int size = 0;
};

// A rectangle of a matrix, small enough to stay in cache. Its corner is a multiple of kScaleBlock on both
// axes, and so is its size, except at the matrix's edges.
struct Tile {
  int first_row = 0;
  int first_column = 0;
  int rows = 0;
  int columns = 0;
  Dtype dtype = Dtype::f32;
  bool column_major = false;
  std::vector<std::byte> elements;

  // An FP8 value is its element times its block's scale times its row's scale. Both are empty for other
  // types. Every tile of a row has the same row scales.
  std::vector<float> block_scales;  // [row block][column block] of this tile, whatever `column_major` says
  std::vector<float> row_scales;    // one a row, or empty for 1

  // Rows and columns count from the tile's corner.
  float block_scale(int row, int column) const;
  float value(int row, int column) const;
};

// Every method may be called from several threads at once, and throws Error on a fault.
class WeightSource {
 public:
  virtual ~WeightSource() = default;

  // The type that the matrix's tiles have after convert().
  virtual Dtype dtype(const MatrixRef& matrix) const = 0;
  virtual int tile_count(const MatrixRef& matrix) const = 0;

  // Loading has two halves, so that a rebalance can wait for the disk in the background and do the
  // arithmetic between steps. `tile` is overwritten, and its memory reused.
  virtual void read(const MatrixRef& matrix, int tile_index, Tile& tile) const = 0;
  virtual void convert(const MatrixRef& matrix, Tile& tile) const = 0;

  virtual std::vector<float> read(const VectorRef& vector) const = 0;
};

}  // namespace ballast
