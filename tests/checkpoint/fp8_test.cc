#include "checkpoint/fp8.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "base/numbers.h"

namespace ballast {
namespace {

float value_of(int code) {
  const auto byte = static_cast<std::byte>(code);
  return widen(Dtype::fp8, &byte, 0);
}

Tile row_of(const std::vector<float>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {.rows = 1, .columns = static_cast<int>(values.size()), .elements = {bytes.begin(), bytes.end()}};
}

// In a block whose scale is 1.
int code_of(float value) {
  Tile tile = row_of({value, 448});
  EXPECT_TRUE(quantize_block_wise(tile));
  return static_cast<int>(tile.elements[0]);
}

TEST(Quantize, RoundsToNearestAndTiesToEven) {
  for (const int sign : {0, 0x80}) {
    for (int code = sign; code < sign + 126; ++code) {
      const float low = value_of(code);
      const float high = value_of(code + 1);
      const float middle = (low + high) / 2;
      EXPECT_EQ(code_of(low), code);
      EXPECT_EQ(code_of(std::nextafter(middle, low)), code);
      EXPECT_EQ(code_of(middle), code + code % 2);
      EXPECT_EQ(code_of(std::nextafter(middle, high)), code + 1);
      EXPECT_EQ(code_of(high), code + 1);
    }
  }
}

void expect_scaled_by_block(const Tile& original) {
  Tile tile = original;
  ASSERT_TRUE(quantize_block_wise(tile));
  std::vector<float> largest(tile.block_scales.size());
  for (int row = 0; row < tile.rows; ++row) {
    for (int column = 0; column < tile.columns; ++column) {
      const float wanted = original.value(row, column);
      float& most = largest[row / kScaleBlock * divide_up(tile.columns, kScaleBlock) + column / kScaleBlock];
      most = std::max(most, std::abs(wanted));
      const float half_step = std::max(std::abs(wanted) / 16, tile.block_scale(row, column) / 1024);
      ASSERT_NEAR(tile.value(row, column), wanted, half_step * 1.001) << row << ", " << column;
    }
  }
  for (size_t block = 0; block < largest.size(); ++block)
    EXPECT_EQ(tile.block_scales[block], largest[block] / 448);
}

TEST(Quantize, ScalesEachBlockOfEveryTypeAndOrder) {
  for (const Dtype dtype : {Dtype::f32, Dtype::f16, Dtype::bf16}) {
    for (const bool column_major : {false, true}) {
      Tile tile{.rows = 129, .columns = 320, .dtype = dtype, .column_major = column_major};
      for (size_t byte = 0; byte < bytes_of(dtype) * tile.rows * tile.columns; ++byte) {
        const auto bits = static_cast<uint8_t>(random_bits(1, byte));
        const bool has_exponent = (byte + 1) % bytes_of(dtype) == 0;
        tile.elements.push_back(static_cast<std::byte>(has_exponent ? (bits & 0x87) | 0x38 : bits));
      }
      expect_scaled_by_block(tile);
    }
  }
}

TEST(Quantize, TakesZerosAndExtremesButNothingInfinite) {
  using Limits = std::numeric_limits<float>;
  for (const float value : {0.0F, Limits::denorm_min(), Limits::min(), 1e-35F, 1e38F}) {
    Tile tile = row_of({value});
    ASSERT_TRUE(quantize_block_wise(tile));
    EXPECT_NEAR(tile.value(0, 0), value, value * 1e-6 + Limits::min());
  }
  for (const float value : {Limits::infinity(), -Limits::quiet_NaN()}) {
    Tile tile = row_of({1, value, 1});
    EXPECT_FALSE(quantize_block_wise(tile));
  }
}

TEST(NanCodes, AreTwoOfThe256) {
  for (int code = 0; code < 256; ++code) {
    std::vector<std::byte> codes(100);
    codes[code % codes.size()] = static_cast<std::byte>(code);
    EXPECT_EQ(has_nan_code(codes), code == 0x7f || code == 0xff) << code;
  }
}

}  // namespace
}  // namespace ballast
