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

inline constexpr size_t kLine = 64;
// Cache lines that hold one word of each of a panel's channels.
inline constexpr int kLinesPerWord = kPanel * sizeof(Word) / kLine;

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

  HWY_INLINE Floats start(size_t /*row*/) const { return Zero(f32); }
  HWY_INLINE Floats channel_scales(size_t /*vector*/) const { return Set(f32, scale); }
  HWY_INLINE Floats add(size_t /*row*/, Floats scales, Floats sum, Floats before) const {
    return MulAdd(sum, scales, before);
  }
};

// Multiplies kRows rows from `first_row` on, and issues kFetches prefetches, `stride` apart, for each word.
template <class Codec, int kRows, int kFetches, bool kFillStrip, class Sums>
HWY_NOINLINE void multiply_tile(const BlockProduct& block, const Sums& given, size_t first_row,
                                const std::byte* ahead, size_t stride) {
  using Dot = Codec::Dot;
  const Word* inputs = block.inputs + first_row * kInputStride<Dot>;
  Word* strip = block.strip;
  typename Dot::Sum sums[kRows][kPanelVectors];
  BALLAST_UNROLLED for (int row = 0; row < kRows; ++row) {
    BALLAST_UNROLLED for (auto& sum : sums[row]) sum = given.start(first_row + row);
  }

  // A tile that does all the fetching is the only one to read the weights, so they need not stay cached.
  constexpr int kLocality = kFetches == kLinesPerWord ? 0 : 2;
  const Word* weights = block.weights;
  const Word* const end = weights + block.words * kPanel;
  do {
    BALLAST_UNROLLED for (int fetch = 0; fetch < kFetches; ++fetch, ahead += stride) {
      __builtin_prefetch(ahead, 0, kLocality);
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
  float* const corner = target.sums + first_row * kPanel;
  BALLAST_UNROLLED for (size_t v = 0; v < kPanelVectors; ++v) {
    const Floats scales = target.channel_scales(v);
    BALLAST_UNROLLED for (size_t row = 0; row < kRows; ++row) {
      float* const place = corner + row * kPanel + v * kLanes;
      const Floats before = IfThenElseZero(later, Load(f32, place));
      Store(target.add(first_row + row, scales, sums[row][v], before), f32, place);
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

// Cuts some rows into tiles. A few rows decode the weights in registers. With more, the first tile leaves
// them in the strip for the others. The prefetches are spread over all tiles, so that memory works for as
// long as the arithmetic does.
template <class Codec>
class BlockMultiplier {
 public:
  explicit BlockMultiplier(int rows) : rows_(rows) {
    if (rows <= kLeadRows) return;
    const int tiles = divide_up(rows - kFirstPlainRow, Dot::kRows);
    tile_rows_ = divide_up(rows - kFirstPlainRow, tiles);
    first_short_row_ = rows - (tiles * tile_rows_ - (rows - kFirstPlainRow)) * (tile_rows_ - 1);
    bytes_per_word_ = divide_up(kLinesPerWord * kLine, tiles + (kDecodes ? 1 : 0));
  }

  template <class Sums>
  HWY_INLINE void operator()(BlockProduct block, const Sums& sums) const {
    const std::byte* ahead = block.ahead;
    if (rows_ <= kLeadRows)
      return multiply_rows<Codec, kLeadRows, kLinesPerWord>(rows_, block, sums, 0, ahead, kLine);

    const size_t bytes_per_tile = bytes_per_word_ * block.words;
    if constexpr (kDecodes) {
      multiply_tile<Codec, kLeadRows, kFetches, true>(block, sums, 0, ahead,
                                                      divide_up(bytes_per_word_, kFetches));
      ahead += bytes_per_tile;
      block.weights = block.strip;
      block.words *= Codec::kSteps;
    }
    const size_t stride = divide_up(bytes_per_word_, kFetches * Codec::kSteps);
    for (int row = kFirstPlainRow; row < rows_; ahead += bytes_per_tile) {
      const int rows = row < first_short_row_ ? tile_rows_ : tile_rows_ - 1;
      multiply_rows<Plain<Dot>, Dot::kRows, kFetches>(rows, block, sums, row, ahead, stride);
      row += rows;
    }
  }

 private:
  using Dot = Codec::Dot;
  static constexpr int kFetches = std::max(1, kLinesPerWord / 2);
  static constexpr bool kDecodes = Codec::kSteps != 1;
  static constexpr int kLeadRows = kDecodes ? Dot::kDecodingRows : Dot::kRows;
  static constexpr int kFirstPlainRow = kDecodes ? kLeadRows : 0;

  int rows_;
  int tile_rows_ = 0;
  int first_short_row_ = 0;    // tiles from here on have one row fewer
  size_t bytes_per_word_ = 0;  // that each tile prefetches
};

}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
