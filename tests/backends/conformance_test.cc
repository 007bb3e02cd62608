// Holds every op of a back end to the reference: the CPU's on each instruction set of this host, and CUDA's.
#include <gtest/gtest.h>

#include <cmath>

#include "backends/harness.h"
#include "backends/reference/reference_backend.h"

namespace ballast {
namespace {

constexpr std::array kWidths{1, 127, 129, 192};

// Rounding to bfloat16 errs by up to 2^-8, and by 2^-9.3 on average. An op rounds a few times in a row.
constexpr double kRounded = 0x1p-7;
constexpr double kExact = 1e-5;

constexpr Storage kF32{"f32", Dtype::f32};
constexpr Storage kBf16{"bf16", Dtype::bf16};
constexpr Storage kFp8{"fp8", Dtype::fp8};
constexpr Storage kInt8{"int8", Dtype::bf16, false, false, IntegerWeights::int8};
constexpr Storage kInt4{"int4", Dtype::bf16, false, false, IntegerWeights::int4};

// For the integers: a block's largest value is about 3 deviations, so int8 errs by 3 / 127 / sqrt(12) = 0.7%
// on each side of a product, and 16 levels for a normal distribution err by 9.7%. The output head adds as
// much.
const std::vector<std::pair<Storage, double>> kStorages{
    {kF32, kExact},
    {{"f32 transposed", Dtype::f32, true}, kExact},
    {{"f16", Dtype::f16}, kExact},
    {{"f16 transposed", Dtype::f16, true}, kExact},
    {kBf16, kRounded},
    {{"bf16 transposed", Dtype::bf16, true}, kRounded},
    {kFp8, kRounded},
    {{"fp8 transposed, with row scales", Dtype::fp8, true, true}, kRounded},
    {kInt8, 0.02},
    {{"int8 from fp8", Dtype::fp8, true, true, IntegerWeights::int8}, 0.02},
    {{"int8 from f16", Dtype::f16, false, false, IntegerWeights::int8}, 0.02},
    {kInt4, 0.15}};

void expect_conformance(const TestModel& model, int tokens, double tolerance, bool has_hidden = false) {
  const std::vector<float> expected = run(model, {reference::make_backend, tokens});
  for (const auto& [name, make_backend, has_integers, rounds_hidden] : candidates()) {
    if (model.storage.integers != IntegerWeights::none && !has_integers) continue;
    SCOPED_TRACE(testing::Message() << name << ", " << model.storage.name);
    const std::vector<float> actual = run(model, {make_backend, tokens});
    EXPECT_LE(relative_error(actual, expected),
              std::max(tolerance, has_hidden && rounds_hidden ? kRounded : 0));
    for (const int chunk : {1, 5}) {
      EXPECT_TRUE(run(model, {make_backend, tokens, chunk, chunk == 1 ? 1 : 3}) == actual)
          << "the bits differ in steps of " << chunk;
    }
  }
}

class AtWidth : public testing::TestWithParam<int> {
 protected:
  const int width = GetParam();
};
INSTANTIATE_TEST_SUITE_P(Conformance, AtWidth, testing::ValuesIn(kWidths));

TEST_P(AtWidth, Linear) {
  for (const auto& [storage, tolerance] : kStorages) {
    for (const auto& [inputs, outputs] : {std::pair{width, 130}, {130, width}}) {
      TestModel model(storage);
      const BufferId input = model.input(inputs);
      const BufferId first = model.buffer(outputs);
      const BufferId second = model.buffer(outputs);
      model.add(op::Linear{
          input, {{model.projection(outputs, inputs), first}, {{model.matrix(outputs, inputs)}, second}}});
      model.add(op::Add{first, 0.5, second});
      model.output(second);
      expect_conformance(model, 23, tolerance);
    }
  }
}

TEST_P(AtWidth, EmbedAndLogits) {
  for (const auto& [storage, tolerance] : kStorages) {
    for (const bool tied : {false, true}) {
      TestModel model(storage);
      model.program.vocabulary = 70;
      const MatrixId table = model.matrix(70, width);
      const BufferId values = model.buffer(width);
      model.add(op::Embed{table, 12, values});
      model.add(op::Logits{values, {tied ? table : model.matrix(70, width), model.vector(70)}, 0.25});
      expect_conformance(model, 9, tolerance);
    }
  }
}

TEST_P(AtWidth, NormClipAndGate) {
  TestModel model(kF32);
  const BufferId values = model.input(3 * width);
  const BufferId normed = model.buffer(3 * width);
  model.add(op::Norm{values, model.vector(3 * width), 1e-2, normed});
  model.add(op::Norm{normed, model.vector(width), 1e-2, normed});
  model.add(op::Clip{normed, 0.7});
  model.add(op::Gate{normed, model.input(1)});
  model.output(normed);
  expect_conformance(model, 9, kExact);
}

TEST_P(AtWidth, Rotate) {
  for (const bool interleaved : {false, true}) {
    TestModel model(kF32);
    model.program.rope = {std::vector<float>(width, 0), 1.25, interleaved};
    for (int pair = 0; pair < width; ++pair)
      model.program.rope.inverse_frequencies[pair] = std::pow(0.95F, float(pair));
    const BufferId heads = model.input(2 * (2 * width + 3));
    model.add(op::Rotate{heads, 2 * width + 3, 2});
    model.output(heads);
    expect_conformance(model, 9, kExact);
  }
}

TEST_P(AtWidth, GatedFfn) {
  for (const auto& [storage, tolerance] : kStorages) {
    TestModel model(storage);
    const BufferId values = model.input(130);
    const BufferId result = model.buffer(130);
    model.add(op::GatedFfn{values, model.projection(width, 130), model.projection(width, 130),
                           model.projection(130, width), result});
    model.output(result);
    expect_conformance(model, 23, 2 * tolerance, true);
  }
}

TEST_P(AtWidth, RouteAndExperts) {
  for (const auto& [storage, tolerance] : kStorages) {
    TestModel model(storage);
    model.program.experts_per_token = 3;
    const BufferId values = model.input(width);
    const BufferId result = model.buffer(width);
    const ExpertLayerId layer = model.expert_layer(6, width, 70);
    model.add(op::Route{values, model.matrix(6, width), model.vector(6), {.groups = {3, 2, 1}}, layer});
    model.add(op::Experts{values, layer, result});
    model.add(op::AwaitExperts{});
    model.output(result);
    expect_conformance(model, 23, 2 * std::max(tolerance, kRounded));
  }
}

TEST_P(AtWidth, Attention) {
  TestModel model(kF32);
  const int value_width = 193 - width;
  const BufferId queries = model.input(4 * width);
  const BufferId result = model.buffer(4 * value_width);
  const CacheId cache = model.cache({2, width, value_width});
  model.add(op::Remember{model.input(2 * width), model.input(2 * value_width), cache});
  model.add(op::Attention{queries, cache, 1 / std::sqrt(float(width)), result});
  model.output(result);
  expect_conformance(model, 70, kRounded);
}

TEST_P(AtWidth, LatentAttention) {
  TestModel model(kBf16);
  const BufferId queries = model.input(3 * (20 + 6));
  const CacheId cache = model.cache({1, width + 6, 0});
  model.add(op::Remember{model.input(width), model.input(6), cache});
  op::LatentAttention attention{queries, {}, cache, 0.2, model.buffer(3 * 17)};
  for (int head = 0; head < 3; ++head)
    attention.heads.push_back({model.matrix(width, 20), model.matrix(17, width)});
  model.add(attention);
  model.output(attention.output);
  expect_conformance(model, 70, kRounded);
}

// Long enough for the sum to be taken in several parts, and with more rows than one block of them.
TEST(Conformance, LongSumsOfManyRows) {
  for (const Storage& storage : {kF32, kBf16, kFp8}) {
    TestModel model(storage);
    const BufferId values = model.input(1700);
    const BufferId result = model.buffer(20);
    model.add(op::GatedFfn{values, model.projection(17, 1700), model.projection(17, 1700),
                           model.projection(20, 17), result});
    model.output(result);
    expect_conformance(model, 67, 2 * kRounded);
  }
}

TEST(Conformance, AttentionOverSeveralSegments) {
  TestModel model(kF32);
  const BufferId queries = model.input(7 * 8);
  const BufferId result = model.buffer(7 * 8);
  const CacheId cache = model.cache({1, 8, 8});
  model.add(op::Remember{model.input(8), model.input(8), cache});
  model.add(op::Attention{queries, cache, 0.5, result});
  model.output(result);
  expect_conformance(model, 600, kRounded);
}

TEST(Conformance, LatentAttentionOfALongPrompt) {
  TestModel model(kBf16);
  const BufferId queries = model.input(4 + 2);
  const BufferId result = model.buffer(5);
  const CacheId cache = model.cache({1, 11, 0});
  model.add(op::Remember{model.input(9), model.input(2), cache});
  model.add(op::LatentAttention{queries, {{model.matrix(9, 4), model.matrix(5, 9)}}, cache, 0.5, result});
  model.output(result);
  expect_conformance(model, 600, kRounded);
}

TEST(Conformance, EveryFp8CodeIsExact) {
  Tile codes{.rows = 256, .columns = 256, .dtype = Dtype::fp8};
  std::vector<float> expected(256 * 256);
  for (int channel = 0; channel < 256; ++channel) {
    for (int input = 0; input < 256; ++input) {
      const int code =
          (channel + input) % 128 == 127 ? 0 : (channel + input) % 256;  // the loader refuses NaN
      const int exponent = code >> 3 & 15;
      const double magnitude =
          exponent == 0 ? std::ldexp(code & 7, -9) : std::ldexp(8 + (code & 7), exponent - 10);
      codes.elements.push_back(static_cast<std::byte>(code));
      expected[input * 256 + channel] = static_cast<float>(code < 128 ? magnitude : -magnitude);
    }
  }
  TestModel model(kFp8);
  const BufferId one_hot = model.buffer(256);
  const BufferId result = model.buffer(256);
  model.add(op::Embed{model.identity(256), 1, one_hot});
  model.add(op::Linear{one_hot, {{{model.matrix(codes)}, result}}});
  model.output(result);
  EXPECT_TRUE(run(model, {reference::make_backend, 256}) == expected);
  expect_conformance(model, 256, 0);
}

}  // namespace
}  // namespace ballast
