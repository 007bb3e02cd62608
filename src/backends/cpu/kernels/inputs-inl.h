// Turns float32 activations into what a Dot multiplies.
#if defined(BALLAST_INPUTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BALLAST_INPUTS_INL_H
#undef BALLAST_INPUTS_INL_H
#else
#define BALLAST_INPUTS_INL_H
#endif

#include "backends/cpu/kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu::HWY_NAMESPACE {

using InputBlock = std::array<Floats, kBlock / kLanes>;

// The first `count` values, at most a block's worth, and zeros after them.
HWY_INLINE InputBlock load_block(const float* values, int count) {
  InputBlock block;
  if (count >= kBlock) [[likely]] {
    BALLAST_UNROLLED for (size_t v = 0; v < block.size(); ++v) block[v] = LoadU(f32, values + v * kLanes);
  } else {
    BALLAST_UNROLLED for (size_t v = 0; v < block.size(); ++v) {
      block[v] = LoadN(f32, values + v * kLanes, std::max(0, count - static_cast<int>(v) * kLanes));
    }
  }
  return block;
}

// Stores two vectors of consecutive inputs, for a Dot of floats or of bfloat16.
template <class Dot>
HWY_INLINE void store_inputs(Floats first, Floats second, Word* words) {
  if constexpr (Dot::kDepth == 1) {
    Store(BitCast(u32, first), u32, words);
    Store(BitCast(u32, second), u32, words + kLanes);
  } else {
    Store(BitCast(u32, OrderedDemote2To(bf16, first, second)), u32, words);
  }
}

template <class Dot>
HWY_INLINE void store_block(const InputBlock& block, Word* words) {
  BALLAST_UNROLLED for (size_t v = 0; v < block.size(); v += 2) {
    store_inputs<Dot>(block[v], block[v + 1], words + v * kLanes / Dot::kDepth);
  }
}

// What goes with a block of int8 inputs.
struct InputScale {
  float scale;
  int32_t offset;  // cancels the weights' kIntegerZero
};

// A Hadamard rotation first spreads the outliers, which would otherwise set the scale for the whole block.
// The weights were rotated in the same way.
HWY_INLINE InputScale quantize_block(InputBlock block, Word* words) {
  add_and_subtract(block);
  BALLAST_UNROLLED for (int distance = 1; distance < kLanes; distance *= 2) {
    const Integers lanes = Iota(i32, 0);
    const auto partners = IndicesFromVec(f32, Xor(lanes, Set(i32, distance)));
    const Floats signs =
        IfThenElse(RebindMask(f32, TestBit(lanes, Set(i32, distance))), Set(f32, -1), Set(f32, 1));
    BALLAST_UNROLLED for (Floats& values : block) values =
        MulAdd(values, signs, TableLookupLanes(values, partners));
  }
  Floats largest = Set(f32, 1e-30F);
  BALLAST_UNROLLED for (const Floats values : block) largest = Max(largest, Abs(values));
  const Floats scale = Mul(MaxOfLanes(f32, largest), Set(f32, 1.0F / 127));
  const Floats inverse = Div(Set(f32, 1), scale);

  Integers total = Zero(i32);
  const auto shorts = [&](size_t v) HWY_ATTR {
    const Integers first = nearest_integers(Mul(block[v], inverse));
    const Integers second = nearest_integers(Mul(block[v + 1], inverse));
    total = Add(total, Add(first, second));
    return OrderedDemote2To(i16, first, second);
  };
  BALLAST_UNROLLED for (size_t v = 0; v < block.size(); v += IntegerDot::kDepth, words += kLanes) {
    if constexpr (IntegerDot::kDepth == 2) {
      Store(BitCast(u32, shorts(v)), u32, words);
    } else {
      Store(BitCast(u32, OrderedDemote2To(i8, shorts(v), shorts(v + 2))), u32, words);
    }
  }
  return {GetLane(scale), static_cast<int32_t>(-kIntegerZero * static_cast<Word>(ReduceSum(i32, total)))};
}

}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
