#pragma once

#include <array>
#include <optional>
#include <vector>

#include "backends/cpu/kernels/packed_matrix.h"
#include "base/region.h"
#include "program/backend.h"

namespace ballast::cpu {

using PackedExpert = std::array<PackedMatrix, 3>;

// Chooses each matrix's format, and holds those that belong to no expert.
class WeightStore {
 public:
  WeightStore(const Program& program, const WeightSource& weights, IntegerWeights integers);

  size_t bytes() const { return packed_bytes_ + table_bytes_; }
  size_t table_bytes() const { return table_bytes_; }
  void allocate(const DenseCopy& copy, int shared_memory);

  TileSink sink(MatrixId id) const;
  const PackedMatrix& operator[](MatrixId id) const { return matrices_[index(id)]; }
  void embed(Token token, std::span<float> output) const;

  // An expert's matrices, which lay_out() puts one after another.
  PackedExpert describe(const Expert& expert) const;
  static size_t bytes(std::span<const PackedMatrix> matrices);
  static void lay_out(std::span<PackedMatrix> matrices, std::byte* memory);

 private:
  PackedMatrix describe(const MatrixRef& matrix, bool as_integers) const;
  void fill_table(const Tile& tile) const;

  const WeightSource& weights_;
  IntegerWeights integers_;
  std::vector<PackedMatrix> matrices_;
  size_t packed_bytes_ = 0;

  // The embeddings are kept row by row, unless they can be read from a tied output head.
  MatrixId embeddings_{};
  Dtype table_dtype_ = Dtype::f32;
  size_t table_bytes_ = 0;

  Region memory_;
  std::byte* table_ = nullptr;
};

}  // namespace ballast::cpu
