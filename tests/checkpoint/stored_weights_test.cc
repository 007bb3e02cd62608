#include "checkpoint/stored_weights.h"

#include <limits>

#include "base/numbers.h"
#include "checkpoint/scratch_folder.h"
#include "checkpoint/whole_matrix.h"

namespace ballast {
namespace {

// An FP8 tensor whose values are known without the code under test.
struct Fp8Tensor {
  int outputs = 0;
  int inputs = 0;
  ScaleForm form = ScaleForm::block;

  int outputs_per_scale() const {
    return form == ScaleForm::block ? 128 : form == ScaleForm::channel ? 1 : outputs;
  }
  int inputs_per_scale() const { return form == ScaleForm::block ? 128 : inputs; }

  static std::byte code(int output, int input) {
    const uint64_t bits = random_bits(output, input) % 254;
    return static_cast<std::byte>(bits < 0x7f ? bits : bits + 1);
  }
  static float scale(int row, int column) { return static_cast<float>(0.5 + random_fraction(row, column)); }

  float value(int output, int input) const {
    const std::byte stored = code(output, input);
    return widen(Dtype::fp8, &stored, 0) * scale(output / outputs_per_scale(), input / inputs_per_scale());
  }

  template <class T>
  static TestTensor array(const std::string& name, const std::string& label, uint64_t rows, uint64_t columns,
                          bool transposed, T (*element)(int, int)) {
    std::vector<T> values(rows * columns);
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        values[transposed ? column * rows + row : row * columns + column] = element(row, column);
      }
    }
    return {name, label, transposed ? Shape{columns, rows} : Shape{rows, columns}, bytes_of_values(values)};
  }

  std::vector<TestTensor> stored(const std::string& module, bool paddle = false) const {
    return {array(module + (paddle ? ".quant_weight" : ".weight"), paddle ? "I8" : "F8_E4M3", outputs, inputs,
                  paddle, code),
            array(module + ".weight_scale", "F32", divide_up(outputs, outputs_per_scale()),
                  divide_up(inputs, inputs_per_scale()), paddle, scale)};
  }

  std::vector<float> part(const MatrixRef& matrix, int first, bool transposed = false) const {
    std::vector<float> values;
    for (int row = 0; row < matrix.rows; ++row) {
      for (int column = 0; column < matrix.columns; ++column) {
        values.push_back(transposed ? value(first + column, row) : value(first + row, column));
      }
    }
    return values;
  }
};

class StoredWeights : public testing::Test {
 protected:
  std::unique_ptr<WeightSource> open(const std::string& shard, const std::vector<MatrixRef>& matrices,
                                     ScaleForm form = ScaleForm::block, bool quantize = false) {
    folder.write("model.safetensors", shard);
    Needs needs;
    for (const MatrixRef& matrix : matrices) needs.matrices.push_back(&matrix);
    Faults faults;
    auto table = std::make_unique<TensorTable>(folder.path(), faults);
    Binding binding = bind_parameters(needs, *table, {form}, faults);
    EXPECT_THAT(faults.lines(), testing::IsEmpty());
    return stored_weights(std::move(table), std::move(binding), quantize);
  }

  ScratchFolder folder;
  const MatrixRef pair{"m.weight", 1, 2};
  const std::string pair_shard = shard_of({{"m.weight", "F32", {1, 2}, bytes_of_values<float>({1.5, -3})}});
  const std::vector<float> pair_values{1.5, -3};
};

TEST_F(StoredWeights, ReadsEachFp8FormWithCutBlocksAndManyTiles) {
  for (const ScaleForm form : {ScaleForm::block, ScaleForm::channel, ScaleForm::tensor}) {
    for (const auto& [rows, columns] : {std::pair{1, 320}, {127, 129}, {320, 1}, {192, 127}, {129, 6200}}) {
      const Fp8Tensor tensor{rows, columns, form};
      const MatrixRef matrix{"m.weight", rows, columns};
      const auto source = open(shard_of(tensor.stored("m")), {matrix}, form);
      EXPECT_EQ(source->dtype(matrix), Dtype::fp8);
      EXPECT_TRUE(whole_matrix(*source, matrix) == tensor.part(matrix, 0)) << rows << " by " << columns;
    }
  }
}

TEST_F(StoredWeights, CutsPaddlesFusedTensorsExactly) {
  for (const auto& [width, inputs] : {std::pair{128, 256}, {256, 1100}, {40, 129}, {96, 129}, {192, 320}}) {
    const Fp8Tensor tensor{2 * width, inputs};
    const MatrixRef gate{"m.gate_proj.weight", width, inputs};
    const MatrixRef up{"m.up_proj.weight", width, inputs};
    const auto source = open(shard_of(tensor.stored("m.up_gate_proj", true)), {gate, up});
    EXPECT_EQ(source->dtype(gate), width == 96 || width == 192 ? Dtype::f32 : Dtype::fp8);
    EXPECT_EQ(source->dtype(up), source->dtype(gate));
    EXPECT_TRUE(whole_matrix(*source, gate) == tensor.part(gate, 0)) << width;
    EXPECT_TRUE(whole_matrix(*source, up) == tensor.part(up, width)) << width;
  }
}

TEST_F(StoredWeights, CutsAndTransposesRowsExactly) {
  for (const ScaleForm form : {ScaleForm::block, ScaleForm::channel, ScaleForm::tensor}) {
    for (const int first : {0, 100, 128}) {
      const Fp8Tensor tensor{320, 260, form};
      const MatrixRef matrix{"m.weight", 260, 150, true, MatrixRef::Cut{320, first, true}};
      const auto source = open(shard_of(tensor.stored("m")), {matrix}, form);
      EXPECT_TRUE(whole_matrix(*source, matrix) == tensor.part(matrix, first, true)) << first;
    }
  }
}

TEST_F(StoredWeights, ReadsDataAtAnyAlignment) {
  for (size_t padding = 0; padding < 8; ++padding) {
    const auto source =
        open(shard_of({{"m.weight", "F32", {1, 2}, bytes_of_values(pair_values)}}, padding), {pair});
    EXPECT_EQ(whole_matrix(*source, pair), pair_values);
  }
}

TEST_F(StoredWeights, QuantizesOnlyWhatIsQuantizable) {
  const auto source = open(pair_shard, {pair}, ScaleForm::block, true);
  EXPECT_EQ(source->dtype(pair), Dtype::fp8);
  EXPECT_THAT(whole_matrix(*source, pair), testing::Pointwise(testing::FloatEq(), pair_values));
  const MatrixRef exact{"m.weight", 1, 2, false};
  EXPECT_EQ(source->dtype(exact), Dtype::f32);
  EXPECT_EQ(whole_matrix(*source, exact), pair_values);
}

TEST_F(StoredWeights, NamesTheTensorThatHoldsNoNumber) {
  const auto reading = [&](const std::vector<TestTensor>& tensors) {
    return [&, tensors] { whole_matrix(*open(shard_of(tensors), {pair}, ScaleForm::block, true), pair); };
  };
  const TestTensor codes{"m.weight", "F8_E4M3", {1, 2}};
  const float infinity = std::numeric_limits<float>::infinity();
  EXPECT_THAT(reading({{"m.weight", "F8_E4M3", {1, 2}, "\x01\xff"}, {"m.weight_scale_inv", "F32", {1, 1}}}),
              fails_with("model.safetensors: tensor m.weight holds an FP8 NaN"));
  EXPECT_THAT(reading({codes, {"m.weight_scale_inv", "F32", {1, 1}, bytes_of_values<float>({infinity})}}),
              fails_with("model.safetensors: tensor m.weight_scale_inv holds inf"));
  EXPECT_THAT(reading({codes, {"m.weight_scale_inv", "BF16", {1, 1}, "\xc1\x7f"}}),
              fails_with("tensor m.weight_scale_inv holds nan"));
  EXPECT_THAT(reading({{"m.weight", "F32", {1, 2}, bytes_of_values<float>({1, infinity})}}),
              fails_with("tensor m.weight cannot be quantized"));
}

TEST_F(StoredWeights, NoticesAFileThatIsWrittenTo) {
  const auto path = folder.path() / "model.safetensors";
  auto source = open(pair_shard, {pair});
  last_write_time(path, last_write_time(path) + std::chrono::seconds(1));
  EXPECT_THAT([&] { whole_matrix(*source, pair); }, fails_with("model.safetensors: has changed"));

  source = open(pair_shard, {pair});
  resize_file(path, pair_shard.size() - 1);
  EXPECT_THAT([&] { whole_matrix(*source, pair); }, fails_with("model.safetensors: has changed"));
}

TEST_F(StoredWeights, FollowsAFileThatIsRenamedButNotOneThatIsReplaced) {
  const auto source = open(pair_shard, {pair});
  rename(folder.path() / "model.safetensors", folder.path() / "moved");
  EXPECT_EQ(whole_matrix(*source, pair), pair_values);
  rename(folder.write("newer", "other bytes"), folder.path() / "moved");
  EXPECT_THAT([&] { whole_matrix(*source, pair); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("deleted or replaced")));
}

}  // namespace
}  // namespace ballast
