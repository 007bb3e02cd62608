#pragma once

#include <map>
#include <random>

#include "engine/lone_sequence.h"

namespace ballast {

// How a test's matrices are stored, and what the CPU back end makes of them.
struct Storage {
  const char* name;
  Dtype dtype;
  bool column_major = false;
  bool row_scales = false;
  IntegerWeights integers = IntegerWeights::none;
};

// A program put together by hand, with random weights that keep activations near 1.
class TestModel final : public WeightSource {
 public:
  static constexpr int kTokens = 256;

  explicit TestModel(const Storage& storage) : storage(storage) {}

  BufferId buffer(int width);
  MatrixId matrix(int rows, int columns);
  MatrixId matrix(Tile whole, bool quantizable = true);
  MatrixId identity(int size);
  VectorId vector(int size);
  Projection projection(int rows, int columns) { return {matrix(rows, columns), vector(rows)}; }
  ExpertLayerId expert_layer(int experts, int width, int hidden);
  CacheId cache(const CacheShape& shape);

  // A buffer with a random row for each token.
  BufferId input(int width);
  // Ends the program, with this buffer as its logits.
  void output(BufferId buffer);
  void add(Op op) { program.ops.push_back(std::move(op)); }

  Dtype dtype(const MatrixRef& matrix) const override { return tiles_.at(matrix.name).dtype; }
  int tile_count(const MatrixRef&) const override { return 1; }
  void read(const MatrixRef& matrix, int, Tile& tile) const override { tile = tiles_.at(matrix.name); }
  void convert(const MatrixRef&, Tile&) const override {}
  std::vector<float> read(const VectorRef& vector) const override { return vectors_.at(vector.name); }

  Storage storage;
  Program program;

 private:
  Tile random_tile(int rows, int columns, const Storage& as, float deviation);
  MatrixRef keep(Tile tile, bool quantizable);

  std::mt19937 random_{1};
  std::map<std::string, Tile> tiles_;
  std::map<std::string, std::vector<float>> vectors_;
  std::optional<BufferId> embedded_;
};

// A back end that is held to the reference.
struct Candidate {
  std::string name;
  LoneSequence::MakeBackend make_backend;
  bool has_integers = false;
  bool rounds_hidden = false;  // to bfloat16, even between float32 matrices
};
std::vector<Candidate> candidates();

struct RunOptions {
  LoneSequence::MakeBackend make_backend;
  int tokens = 1;
  int chunk = 1 << 20;  // tokens in a step
  int threads = 1;
};

// The logits of tokens 0, 1, 2, ... as one sequence, one row after another.
std::vector<float> run(const TestModel& model, const RunOptions& options);

// The root mean square of the differences, over that of `expected`.
double relative_error(const std::vector<float>& actual, const std::vector<float>& expected);

}  // namespace ballast
