// The inner loop of every product, attention's included: some rows of inputs times one block of a panel.
#if defined(BALLAST_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BALLAST_TILE_INL_H
#undef BALLAST_TILE_INL_H
#else
#define BALLAST_TILE_INL_H
#endif

#include "backends/cpu/kernels/codecs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu::HWY_NAMESPACE {

// Words from one row of a block of inputs to the next.
template <class Dot>
inline constexpr int kInputStride = kBlock / Dot::kDepth;

struct BlockProduct {
  const Word* inputs;      // [row][step]
  const Word* weights;     // [word][channel]
  int words;               // of each channel
  Word* strip;             // room for the decoded weights
  const std::byte* ahead;  // as many bytes as the weights have are fetched from here meanwhile
};

// Where float sums go: sums[row][channel] = scale * sum, or += if not `first`.
struct ScaledSums {
  float* sums;
  float scale;
  bool first;

  HWY_INLINE Floats start(int /*row*/) const { return Zero(f32); }
  HWY_INLINE Floats finish(int /*row*/, int /*vector*/, Floats sum, Floats before) const {
    return MulAdd(sum, Set(f32, scale), before);
  }
};

// Multiplies kRows rows from `first_row` on, and issues kFetches prefetches, `stride` apart, for each word.
template <class Codec, int kRows, int kFetches, bool kFillStrip, class Sums>
HWY_NOINLINE void multiply_tile(const BlockProduct& block, const Sums& given, int first_row,
                                const std::byte* ahead, size_t stride) {
  using Dot = typename Codec::Dot;
  const Word* inputs = block.inputs + first_row * kInputStride<Dot>;
  Word* strip = block.strip;
  typename Dot::Sum sums[kRows][kPanelVectors];
  BALLAST_UNROLLED for (int row = 0; row < kRows; ++row) {
    BALLAST_UNROLLED for (auto& sum : sums[row]) sum = given.start(first_row + row);
  }

  const Word* weights = block.weights;
  const Word* const end = weights + block.words * kPanel;
  do {
    BALLAST_UNROLLED for (int fetch = 0; fetch < kFetches; ++fetch, ahead += stride) {
      __builtin_prefetch(ahead, 0, 2);
    }
    Words stored[kPanelVectors];
    BALLAST_UNROLLED for (int v = 0; v < kPanelVectors; ++v) stored[v] = Load(u32, weights + v * kLanes);
    if constexpr (Codec::kSteps == 1) {
      BALLAST_UNROLLED for (int row = 0; row < kRows; ++row) {
        const Words input = Set(u32, inputs[row * kInputStride<Dot>]);
        BALLAST_UNROLLED for (int v = 0; v < kPanelVectors; ++v) {
          sums[row][v] = Dot::add(input, stored[v], sums[row][v]);
        }
      }
    } else {
      BALLAST_UNROLLED for (int v = 0; v < kPanelVectors; ++v) {
        BALLAST_UNROLLED for (int step = 0; step < Codec::kSteps; ++step) {
          const Words decoded = Codec::decode(stored[v], step);
          if constexpr (kFillStrip) Store(decoded, u32, strip + step * kPanel + v * kLanes);
          BALLAST_UNROLLED for (int row = 0; row < kRows; ++row) {
            sums[row][v] = Dot::add(Set(u32, inputs[row * kInputStride<Dot> + step]), decoded, sums[row][v]);
          }
        }
      }
    }
    inputs += Codec::kSteps;
    strip += Codec::kSteps * kPanel;
    weights += kPanel;
  } while (weights != end);

  const Sums target = given;  // a copy, which the stores below cannot change
  const auto later = FirstN(f32, target.first ? 0 : kLanes);
  BALLAST_UNROLLED for (int row = 0; row < kRows; ++row) {
    BALLAST_UNROLLED for (int v = 0; v < kPanelVectors; ++v) {
      float* const place = target.sums + (first_row + row) * kPanel + v * kLanes;
      const Floats before = IfThenElseZero(later, Load(f32, place));
      Store(target.finish(first_row + row, v, sums[row][v], before), f32, place);
    }
  }
}

template <class Codec, int kMostRows, int kFetches, class Sums, class... Arguments>
HWY_INLINE void multiply_rows(int rows, const BlockProduct& block, const Sums& sums, Arguments... arguments) {
  if constexpr (kMostRows > 1) {
    if (rows < kMostRows)
      return multiply_rows<Codec, kMostRows - 1, kFetches>(rows, block, sums, arguments...);
  }
  multiply_tile<Codec, kMostRows, kFetches, false>(block, sums, arguments...);
}

// A few rows decode the weights in registers. With more, the first tile leaves them in the strip for the
// others. The prefetches are spread over all tiles, so that memory works for as long as the arithmetic does.
template <class Codec, class Sums>
HWY_INLINE void multiply_block(BlockProduct block, int rows, const Sums& sums) {
  using Dot = typename Codec::Dot;
  constexpr size_t kLine = 64;
  constexpr int kLines = kPanel * sizeof(Word) / kLine;
  constexpr int kLeadRows = Codec::kSteps == 1 ? Dot::kRows : Dot::kDecodingRows;
  if (rows <= kLeadRows)
    return multiply_rows<Codec, kLeadRows, kLines>(rows, block, sums, 0, block.ahead, kLine);

  constexpr int kFetches = std::max(1, kLines / 2);
  int row = Codec::kSteps == 1 ? 0 : kLeadRows;
  int tiles = divide_up(rows - row, Dot::kRows);
  const size_t bytes_per_word = divide_up<unsigned>(kLines * kLine, tiles + (row != 0));
  const size_t bytes_per_tile = bytes_per_word * block.words;
  const std::byte* ahead = block.ahead;
  if constexpr (Codec::kSteps != 1) {
    multiply_tile<Codec, kLeadRows, kFetches, true>(block, sums, 0, ahead,
                                                    divide_up(bytes_per_word, kFetches));
    ahead += bytes_per_tile;
    block.weights = block.strip;
    block.words *= Codec::kSteps;
  }
  const size_t stride = divide_up(bytes_per_word, kFetches * Codec::kSteps);
  const int fewest = (rows - row) / tiles;
  for (; tiles > 0; --tiles, ahead += bytes_per_tile) {
    const int tile_rows = fewest + (fewest * tiles < rows - row);
    multiply_rows<Plain<Dot>, Dot::kRows, kFetches>(tile_rows, block, sums, row, ahead, stride);
    row += tile_rows;
  }
}

}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
