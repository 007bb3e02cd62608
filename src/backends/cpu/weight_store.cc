#include "backends/cpu/weight_store.h"

#include <bit>
#include <cstring>

#include "backends/cpu/kernels/pack.h"

namespace ballast::cpu {

WeightStore::WeightStore(const Program& program, const WeightSource& weights, IntegerWeights integers)
    : weights_(weights), integers_(integers) {
  for (const MatrixRef& matrix : program.matrices) matrices_.push_back(describe(matrix, matrix.quantizable));

  MatrixId head{};
  for (const Op& op : program.ops) {
    if (const auto* route = std::get_if<op::Route>(&op)) {
      PackedMatrix& router = matrices_[index(route->router)];
      router.format =
          weights.dtype(program.matrix(route->router)) == Dtype::bf16 ? Format::bf16_exact : Format::f32;
    } else if (const auto* embed = std::get_if<op::Embed>(&op)) {
      embeddings_ = embed->table;
    } else if (const auto* logits = std::get_if<op::Logits>(&op)) {
      head = logits->head.weight;
      matrices_[index(head)] = describe(program.matrix(head), true);
    }
  }

  PackedMatrix& packed = matrices_[index(embeddings_)];
  if (head != embeddings_ || (packed.format != Format::bf16 && packed.format != Format::f32)) {
    const Dtype stored = weights.dtype(program.matrix(embeddings_));
    table_dtype_ = stored == Dtype::fp8 ? Dtype::f32 : stored;
    table_bytes_ = bytes_of(table_dtype_) * packed.channels * packed.inputs;
  }
  if (head != embeddings_) packed.channels = 0;
  packed_bytes_ = bytes(matrices_);
}

PackedMatrix WeightStore::describe(const MatrixRef& matrix, bool as_integers) const {
  if (!as_integers || integers_ == IntegerWeights::none) {
    return {format_of(weights_.dtype(matrix)), matrix.rows, matrix.columns};
  }
  return {integers_ == IntegerWeights::int8 ? Format::int8 : Format::int4, matrix.rows, matrix.columns};
}

PackedExpert WeightStore::describe(const Expert& expert) const {
  return {describe(expert[0], true), describe(expert[1], true), describe(expert[2], true)};
}

size_t WeightStore::bytes(std::span<const PackedMatrix> matrices) {
  size_t total = 0;
  for (const PackedMatrix& matrix : matrices) total += matrix.bytes();
  return total;
}

void WeightStore::lay_out(std::span<PackedMatrix> matrices, std::byte* memory) {
  for (PackedMatrix& matrix : matrices) {
    matrix.data = memory;
    memory += matrix.bytes();
  }
}

void WeightStore::allocate(const DenseCopy& copy, int shared_memory) {
  memory_ = copy.parts == 1 ? Region(bytes(), Region::Pages::huge)
                            : Region::shared(shared_memory, bytes(), copy.offset);
  lay_out(matrices_, memory_.data());
  table_ = memory_.data() + packed_bytes_;
}

TileSink WeightStore::sink(MatrixId id) const {
  return [this, id](const Tile& tile) {
    if ((*this)[id].channels != 0) pack(tile, (*this)[id]);
    if (id == embeddings_ && table_bytes_ != 0) fill_table(tile);
  };
}

void WeightStore::fill_table(const Tile& tile) const {
  const size_t element = bytes_of(table_dtype_);
  for (size_t row = 0; row < size_t(tile.rows); ++row) {
    std::byte* const place =
        table_ + ((tile.first_row + row) * (*this)[embeddings_].inputs + tile.first_column) * element;
    if (tile.dtype == table_dtype_ && !tile.column_major) {
      std::memcpy(place, &tile.elements[row * tile.columns * element], tile.columns * element);
      continue;
    }
    for (size_t column = 0; column < size_t(tile.columns); ++column) {
      if (tile.dtype == table_dtype_) {
        std::memcpy(place + column * element, &tile.elements[(column * tile.rows + row) * element], element);
      } else {
        reinterpret_cast<float*>(place)[column] = tile.value(int(row), int(column));
      }
    }
  }
}

void WeightStore::embed(Token token, std::span<float> output) const {
  if (table_bytes_ == 0) return unpack_channel((*this)[embeddings_], token, output);
  const size_t first = token * output.size();
  if (table_dtype_ == Dtype::bf16) {
    const uint16_t* const row = reinterpret_cast<const uint16_t*>(table_) + first;
    for (size_t i = 0; i < output.size(); ++i) output[i] = std::bit_cast<float>(uint32_t{row[i]} << 16);
  } else {
    for (size_t i = 0; i < output.size(); ++i) output[i] = widen(table_dtype_, table_, first + i);
  }
}

}  // namespace ballast::cpu
