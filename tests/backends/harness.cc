#include "backends/harness.h"

#include <hwy/base.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include "base/numbers.h"
#include "engine/lone_sequence.h"

namespace ballast {
namespace {

constexpr Storage kExact{"f32", Dtype::f32};

void append(Tile& tile, auto value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  tile.elements.insert(tile.elements.end(), bytes.begin(), bytes.end());
}

template <class Id>
Id last_of(const auto& list) {
  return static_cast<Id>(list.size() - 1);
}

}  // namespace

Tile TestModel::random_tile(int rows, int columns, const Storage& as, float deviation) {
  Tile tile{.rows = rows, .columns = columns, .dtype = as.dtype, .column_major = as.column_major};
  for (int i = 0; i < rows * columns; ++i) {
    const float value = deviation * static_cast<float>(3.46 * (random_fraction(tiles_.size(), i) - 0.5));
    if (as.dtype == Dtype::f32) append(tile, value);
    if (as.dtype == Dtype::f16) append(tile, hwy::F16FromF32(value));
    if (as.dtype == Dtype::bf16) append(tile, hwy::BF16FromF32(value));
    if (as.dtype == Dtype::fp8) append(tile, static_cast<uint8_t>(random_() & 0xbf));  // magnitudes below 2
  }
  if (as.dtype != Dtype::fp8) return tile;
  std::uniform_real_distribution<float> factor(0.5, 2);
  tile.block_scales.resize(divide_up(rows, kScaleBlock) * divide_up(columns, kScaleBlock));
  for (float& scale : tile.block_scales) scale = deviation * factor(random_);
  for (int row = 0; as.row_scales && row < rows; ++row) tile.row_scales.push_back(factor(random_));
  return tile;
}

MatrixRef TestModel::keep(Tile tile, bool quantizable) {
  MatrixRef matrix{std::to_string(tiles_.size()), tile.rows, tile.columns, quantizable};
  tiles_[matrix.name] = std::move(tile);
  return matrix;
}

BufferId TestModel::buffer(int width) {
  program.buffer_widths.push_back(width);
  return last_of<BufferId>(program.buffer_widths);
}

MatrixId TestModel::matrix(Tile whole, bool quantizable) {
  program.matrices.push_back(keep(std::move(whole), quantizable));
  return last_of<MatrixId>(program.matrices);
}

MatrixId TestModel::matrix(int rows, int columns) {
  return matrix(random_tile(rows, columns, storage, 1 / std::sqrt(float(columns))));
}

MatrixId TestModel::identity(int size) {
  Tile tile{.rows = size, .columns = size};
  for (int i = 0; i < size * size; ++i) append(tile, i % (size + 1) == 0 ? 1.0F : 0.0F);
  return matrix(tile, false);
}

VectorId TestModel::vector(int size) {
  program.vectors.push_back({std::to_string(vectors_.size()), size});
  std::vector<float>& values = vectors_[program.vectors.back().name];
  while (std::ssize(values) < size) values.push_back(std::uniform_real_distribution<float>(-1, 1)(random_));
  return last_of<VectorId>(program.vectors);
}

ExpertLayerId TestModel::expert_layer(int experts, int width, int hidden) {
  const auto part = [&](int rows, int columns) {
    return keep(random_tile(rows, columns, storage, 1 / std::sqrt(float(columns))), true);
  };
  ExpertLayer& layer = program.expert_layers.emplace_back();
  while (std::ssize(layer.experts) < experts)
    layer.experts.push_back({part(hidden, width), part(hidden, width), part(width, hidden)});
  return last_of<ExpertLayerId>(program.expert_layers);
}

CacheId TestModel::cache(const CacheShape& shape) {
  program.caches.push_back(shape);
  return last_of<CacheId>(program.caches);
}

// A program has one embedding, so further inputs are exact projections of the first.
BufferId TestModel::input(int width) {
  const BufferId values = buffer(width);
  if (!embedded_) {
    embedded_ = values;
    add(op::Embed{matrix(random_tile(kTokens, width, kExact, 1), false), 1, values});
  } else {
    const int given = program.width(*embedded_);
    add(op::Linear{
        *embedded_,
        {{{matrix(random_tile(width, given, kExact, 1 / std::sqrt(float(given))), false)}, values}}});
  }
  return values;
}

void TestModel::output(BufferId buffer) {
  program.vocabulary = program.width(buffer);
  add(op::KeepOutputs{{buffer}});
  add(op::Logits{buffer, {identity(program.vocabulary)}});
}

std::vector<float> run(const TestModel& model, const RunOptions& options) {
  ThreadTeam team({options.threads});
  LoneSequence sequence(model.program, model, model.storage.integers, team, options.tokens,
                        options.make_backend);
  std::vector<float> logits;
  for (int first = 0; first < options.tokens; first += options.chunk) {
    std::vector<Token> tokens;
    for (int i = first; i < std::min(options.tokens, first + options.chunk); ++i)
      tokens.push_back(i % TestModel::kTokens);
    for (const float* row : sequence.run(first, tokens))
      logits.insert(logits.end(), row, row + model.program.vocabulary);
  }
  return logits;
}

double relative_error(const std::vector<float>& actual, const std::vector<float>& expected) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual.at(i) - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

}  // namespace ballast
