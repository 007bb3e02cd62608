// Vector types and small functions for the kernels. Like every -inl.h, it is compiled once for each
// instruction set.
#if defined(BALLAST_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BALLAST_VECTORS_INL_H
#undef BALLAST_VECTORS_INL_H
#else
#define BALLAST_VECTORS_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <array>
#include <cstdint>

#define BALLAST_UNROLLED _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Word = uint32_t;
inline constexpr hn::ScalableTag<float> f32;
inline constexpr hn::ScalableTag<Word> u32;
inline constexpr hn::ScalableTag<int32_t> i32;
inline constexpr hn::ScalableTag<uint16_t> u16;
inline constexpr hn::ScalableTag<int16_t> i16;
inline constexpr hn::ScalableTag<uint8_t> u8;
inline constexpr hn::ScalableTag<int8_t> i8;
inline constexpr hn::ScalableTag<hwy::bfloat16_t> bf16;
inline constexpr hn::Half<decltype(bf16)> half_bf16;
using Floats = hn::Vec<decltype(f32)>;
using Words = hn::Vec<decltype(u32)>;
using Integers = hn::Vec<decltype(i32)>;

inline constexpr int kLanes = hn::MaxLanes(f32);
inline constexpr int kRegisters = HWY_ARCH_X86 && kLanes < 16 ? 16 : 32;
inline constexpr int kPanelVectors = 4;
inline constexpr int kPanel = kPanelVectors * kLanes;
inline constexpr float kLog2E = 1.44269504F;

// For values that fit. On x86, saturating the others would take extra instructions.
HWY_INLINE Integers nearest_integers(Floats values) {
#if HWY_ARCH_X86
  return NearestIntInRange(i32, values);
#else
  return NearestInt(values);
#endif
}

// 2^x, to a relative error of 4e-6, and exactly 1 at 0. The argument is clamped to +-100.
HWY_INLINE Floats power_of_two(Floats x) {
  const Floats rounder = Set(f32, 0x1.8p23F);  // adding it leaves the nearest integer in the low bits
  x = Clamp(x, Set(f32, -100.0F), Set(f32, 100.0F));
  const Floats shifted = Add(x, rounder);
  const Floats fraction = Sub(x, Sub(shifted, rounder));
  Floats power = MulAdd(fraction, Set(f32, 0.00958285F), Set(f32, 0.05590643F));
  power = MulAdd(fraction, power, Set(f32, 0.24024099F));
  power = MulAdd(fraction, power, Set(f32, 0.69312419F));
  power = MulAdd(fraction, power, Set(f32, 1.0F));
  return BitCast(f32, Add(BitCast(u32, power), hn::ShiftLeft<23>(BitCast(u32, shifted))));
}

// Transposes the square of words whose rows start `stride` bytes apart.
HWY_INLINE std::array<Words, kLanes> load_transposed(const std::byte* corner, size_t stride) {
  std::array<Words, kLanes> rows;
  BALLAST_UNROLLED for (int row = 0; row < kLanes; ++row) {
    rows[row] = LoadU(u32, reinterpret_cast<const Word*>(corner + row * stride));
  }
  BALLAST_UNROLLED for (int round = 1; round < kLanes; round *= 2) {
    const std::array<Words, kLanes> before = rows;
    BALLAST_UNROLLED for (int row = 0; row < kLanes / 2; ++row) {
      rows[2 * row] = InterleaveWholeLower(u32, before[row], before[row + kLanes / 2]);
      rows[2 * row + 1] = InterleaveWholeUpper(u32, before[row], before[row + kLanes / 2]);
    }
  }
  return rows;
}

// The stages of a Walsh-Hadamard transform that run across vectors, not within them.
template <size_t kCount>
HWY_INLINE void add_and_subtract(std::array<Floats, kCount>& values) {
  BALLAST_UNROLLED for (size_t distance = 1; distance < kCount; distance *= 2) {
    BALLAST_UNROLLED for (size_t pair = 0; pair < kCount / 2; ++pair) {
      const size_t low = pair + (pair & ~(distance - 1));
      const Floats sum = Add(values[low], values[low + distance]);
      values[low + distance] = Sub(values[low], values[low + distance]);
      values[low] = sum;
    }
  }
}

}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
