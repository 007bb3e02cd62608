// Rounds one block of a vector of channels to integers.
#if defined(BALLAST_QUANTIZE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BALLAST_QUANTIZE_INL_H
#undef BALLAST_QUANTIZE_INL_H
#else
#define BALLAST_QUANTIZE_INL_H
#endif

#include "backends/cpu/kernels/codecs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu::HWY_NAMESPACE {

// A lane for each channel, so that nothing here moves across lanes.
using WeightBlock = std::array<Floats, kBlock>;

// The Hadamard transform, as 8 by 16 so that each part stays in registers.
template <size_t kCount, size_t kDistance>
HWY_INLINE void rotate_part(WeightBlock& block) {
  for (size_t group = 0; group < kBlock / kCount; ++group) {
    Floats* const first = &block[kDistance == 1 ? group * kCount : group];
    std::array<Floats, kCount> values;
    BALLAST_UNROLLED for (size_t i = 0; i < kCount; ++i) values[i] = first[i * kDistance];
    add_and_subtract(values);
    BALLAST_UNROLLED for (size_t i = 0; i < kCount; ++i) first[i * kDistance] = values[i];
  }
}

HWY_INLINE void rotate(WeightBlock& block) {
  rotate_part<8, 1>(block);
  rotate_part<kBlock / 8, 8>(block);
}

inline constexpr float kLeastScale = 1e-30F;

// Rotating both sides multiplies a sum by kBlock, which the stored scale undoes.
HWY_INLINE void store_scale(Floats scale, hwy::bfloat16_t* place) {
  Store(DemoteTo(half_bf16, Mul(scale, Set(f32, 1.0F / kBlock))), half_bf16, place);
}

// Words of four bytes, each made from one of four consecutive values.
HWY_INLINE Words gather_bytes(const Floats* values, const auto& to_byte) {
  const Words low = Or(to_byte(values[0]), hn::ShiftLeft<8>(to_byte(values[1])));
  return Int8Codec::arrange(
      Or3(low, hn::ShiftLeft<16>(to_byte(values[2])), hn::ShiftLeft<24>(to_byte(values[3]))));
}

// `words` has a stride of kPanel.
inline HWY_FLATTEN void quantize(Int8Codec, WeightBlock& block, Word* words, hwy::bfloat16_t* scales) {
  rotate(block);
  Floats largest = Set(f32, kLeastScale);
  for (const Floats values : block) largest = Max(largest, Abs(values));
  // Rounding the scale may take the largest value to 127.5, but no further.
  const Floats scale = PromoteTo(f32, DemoteTo(half_bf16, Mul(largest, Set(f32, 1.0F / 126.9F))));
  const Floats inverse = Div(Set(f32, 1), scale);
  store_scale(scale, scales);
  const auto to_byte = [&](Floats values) HWY_ATTR {
    return BitCast(u32, nearest_integers(MulAdd(values, inverse, Set(f32, kIntegerZero))));
  };
  for (int first = 0; first < kBlock; first += 4, words += kPanel) {
    Store(gather_bytes(&block[first], to_byte), u32, words);
  }
}

// value_of(i), where level i is the nearest to each magnitude.
HWY_INLINE Floats nearest_level(Floats magnitudes, const auto& value_of) {
  constexpr auto& kMagnitudes = Int4Codec::kMagnitudes;
  Floats result = Set(f32, value_of(0));
  BALLAST_UNROLLED for (size_t level = 1; level < kMagnitudes.size(); ++level) {
    const Floats boundary = Set(f32, (kMagnitudes[level - 1] + kMagnitudes[level]) / 2.0F);
    result = IfThenElse(Gt(magnitudes, boundary), Set(f32, value_of(level)), result);
  }
  return result;
}

inline HWY_FLATTEN void quantize(Int4Codec, WeightBlock& block, Word* words, hwy::bfloat16_t* scales) {
  rotate(block);
  Floats energy = Set(f32, kLeastScale);
  for (const Floats values : block) energy = MulAdd(values, values, energy);
  const Floats nominal =
      Div(Set(f32, Int4Codec::kLevelsPerDeviation), Sqrt(Mul(energy, Set(f32, 1.0F / kBlock))));

  // Of a few spacings, keep the one whose levels point most nearly in the weights' direction.
  Floats best_fit = Set(f32, -1);
  Floats inverse = nominal;
  Floats scale = Zero(f32);
  for (const float factor : {0.86F, 0.93F, 1.0F, 1.07F, 1.14F}) {
    const Floats tried = Mul(nominal, Set(f32, factor));
    Floats overlap = Zero(f32);
    Floats level_energy = Zero(f32);
    for (const Floats values : block) {
      const Floats levels =
          nearest_level(Mul(Abs(values), tried), [](size_t i) { return Int4Codec::kMagnitudes[i]; });
      overlap = MulAdd(levels, Abs(values), overlap);
      level_energy = MulAdd(levels, levels, level_energy);
    }
    const Floats fit = Div(overlap, Sqrt(level_energy));
    const auto better = Gt(fit, best_fit);
    best_fit = Max(fit, best_fit);
    inverse = IfThenElse(better, tried, inverse);
    scale = IfThenElse(better, Div(overlap, level_energy), scale);
  }
  store_scale(scale, scales);

  const auto to_nibble = [&](Floats values) HWY_ATTR {
    const Floats level = nearest_level(Mul(Abs(values), inverse), [](size_t i) { return i; });
    const Words sign = hn::ShiftLeft<3>(hn::ShiftRight<31>(BitCast(u32, values)));
    return Or(BitCast(u32, ConvertInRangeTo(i32, level)), sign);
  };
  for (int first = 0; first < kBlock; first += 8, words += kPanel) {
    Store(Or(gather_bytes(&block[first], to_nibble),
             hn::ShiftLeft<4>(gather_bytes(&block[first + 4], to_nibble))),
          u32, words);
  }
}

}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
