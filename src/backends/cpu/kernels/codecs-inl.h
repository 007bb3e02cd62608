// For each weight format, which multiply instruction serves it and how stored words become its operands.
#if defined(BALLAST_CODECS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BALLAST_CODECS_INL_H
#undef BALLAST_CODECS_INL_H
#else
#define BALLAST_CODECS_INL_H
#endif

#include "backends/cpu/kernels/packed_matrix.h"
#include "backends/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu::HWY_NAMESPACE {

// A Dot adds, in each lane, the products of the kDepth values in two words. Each use of it is a step.
// kRows rows of a panel's sums fit in the registers, or kDecodingRows while weights are being decoded.
struct TileRows {
  static constexpr int kRows = kRegisters >= 32 ? 6 : 2;
  static constexpr int kDecodingRows = kRegisters >= 32 ? 4 : 2;
};

struct FloatDot : TileRows {
  using Sum = Floats;
  static constexpr int kDepth = 1;
  static HWY_INLINE Sum add(Words inputs, Words weights, Sum sum) {
    return MulAdd(BitCast(f32, inputs), BitCast(f32, weights), sum);
  }
};

// A codec turns a vector of stored words into kSteps vectors for its Dot. arrange() is applied once, at
// load, to words that each hold consecutive values of one channel. Decoded values are kScale times too small.
template <class DotType>
struct Plain {
  using Dot = DotType;
  static constexpr int kSteps = 1;
  static constexpr float kScale = 1;
  static HWY_INLINE Words arrange(Words words) { return words; }
  static HWY_INLINE Words decode(Words stored, int /*step*/) { return stored; }
};

struct Bf16ToFloat : Plain<FloatDot> {
  static constexpr int kSteps = 2;
  static HWY_INLINE Words decode(Words stored, int step) {
    return step == 0 ? hn::ShiftLeft<16>(stored) : And(stored, Set(u32, 0xffff0000));
  }
};

struct F16ToFloat : Plain<FloatDot> {
  static constexpr int kSteps = 2;
  static HWY_INLINE Words arrange(Words words) {
    const auto halves = BitCast(u16, words);
    return BitCast(u32,
                   ConcatLowerLower(u16, ConcatOdd(u16, halves, halves), ConcatEven(u16, halves, halves)));
  }
  static HWY_INLINE Words decode(Words stored, int step) {
    const hn::Half<decltype(u16)> half;
    const auto bits =
        step == 0 ? LowerHalf(half, BitCast(u16, stored)) : UpperHalf(half, BitCast(u16, stored));
    return BitCast(u32, PromoteTo(f32, BitCast(hn::Rebind<hwy::float16_t, decltype(f32)>(), bits)));
  }
};

// By way of float16, which keeps the subnormal codes exact without slow subnormal floats.
struct Fp8ToFloat : F16ToFloat {
  static constexpr int kSteps = 4;
  static constexpr float kScale = 256;
  static HWY_INLINE Words decode(Words stored, int step) {
    const auto pairs = BitCast(i16, stored);
    const auto on_top = step % 2 == 0 ? hn::ShiftLeft<8>(pairs) : pairs;
    const auto halves = And(BitCast(u16, hn::ShiftRight<1>(on_top)), Set(u16, 0xbf80));
    return F16ToFloat::decode(BitCast(u32, halves), step / 2);
  }
};

HWY_INLINE Words shuffle_bytes(Words words, const std::array<uint8_t, 16>& order) {
  return BitCast(u32, TableLookupBytes(BitCast(u8, words), LoadDup128(u8, order.data())));
}

#if HWY_ARCH_X86 && HWY_NATIVE_DOT_BF16

struct Bf16Dot : TileRows {
  using Sum = Floats;
  static constexpr int kDepth = 2;
  static HWY_INLINE Sum add(Words inputs, Words weights, Sum sum) {
    Sum unused = Zero(f32);
    return ReorderWidenMulAccumulate(f32, BitCast(bf16, weights), BitCast(bf16, inputs), sum, unused);
  }
};

// Looks up both bytes of each value. Shifts alone would lose the subnormal codes.
struct Fp8ToBf16 : Plain<Bf16Dot> {
  static constexpr int kSteps = 2;
  alignas(64) static constexpr auto kBytes = [] {
    std::array<std::array<uint8_t, 128>, 2> bytes{};
    for (uint32_t code = 0; code < 128; ++code) {
      const uint32_t bits = std::bit_cast<uint32_t>(widen_fp8(code));
      bytes[0][code] = static_cast<uint8_t>(bits >> 16);
      bytes[1][code] = static_cast<uint8_t>(bits >> 24);
    }
    return bytes;
  }();

  static HWY_INLINE Words arrange(Words words) {
    return shuffle_bytes(words, {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15});
  }
  static HWY_INLINE Words decode(Words stored, int step) {
    const auto codes = BitCast(u8, stored);
    const hn::Indices512<uint8_t> magnitudes{codes.raw};  // the instruction ignores the sign bit
    const auto low = TwoTablesLookupLanes(Load(u8, &kBytes[0][0]), Load(u8, &kBytes[0][64]), magnitudes);
    const auto high = TwoTablesLookupLanes(Load(u8, &kBytes[1][0]), Load(u8, &kBytes[1][64]), magnitudes);
    const auto signed_high = OrAnd(high, codes, Set(u8, 0x80));
    return BitCast(u32,
                   step == 0 ? InterleaveLower(u8, low, signed_high) : InterleaveUpper(u8, low, signed_high));
  }
};

using Bf16Codec = Plain<Bf16Dot>;
using Fp8Codec = Fp8ToBf16;

#else

using Bf16Codec = Bf16ToFloat;
using Fp8Codec = Fp8ToFloat;

#endif

// Integer weights are unsigned, kIntegerZero above their value, because x86 multiplies unsigned by signed.
inline constexpr int kIntegerZero = 128;

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL

struct IntegerDot : TileRows {
  using Sum = Integers;
  static constexpr int kDepth = 4;
  static HWY_INLINE Sum add(Words inputs, Words weights, Sum sum) {
    // With the intrinsic, GCC keeps the sums on the stack.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(weights.raw), "v"(inputs.raw));
    return sum;
  }
};

using Int8Codec = Plain<IntegerDot>;

#else

struct IntegerDot : TileRows {
  using Sum = Integers;
  static constexpr int kDepth = 2;
  static HWY_INLINE Sum add(Words inputs, Words weights, Sum sum) {
    return Add(sum, WidenMulPairwiseAdd(i32, BitCast(i16, inputs), BitCast(i16, weights)));
  }
};

struct Int8Codec : Plain<IntegerDot> {
  static constexpr int kSteps = 2;
  static HWY_INLINE Words arrange(Words words) {
    return shuffle_bytes(words, {0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15});
  }
  static HWY_INLINE Words decode(Words stored, int step) {
    const auto pairs = BitCast(u16, stored);
    return BitCast(u32, step == 0 ? And(pairs, Set(u16, 0xff)) : hn::ShiftRight<8>(pairs));
  }
};

#endif

// The low nibbles of a word hold four values and the high ones the next four. Each names a level.
struct Int4Codec : Int8Codec {
  static constexpr int kSteps = 2 * Int8Codec::kSteps;
  // The least-squares levels for a normal distribution, which rotated weights follow closely.
  static constexpr std::array<int, 8> kMagnitudes{6, 18, 31, 44, 58, 75, 96, 127};
  static constexpr float kLevelsPerDeviation = 46.5F;
  static constexpr auto kLevels = [] {
    std::array<uint8_t, 16> levels{};
    for (size_t i = 0; i < 8; ++i) {
      levels[i] = kIntegerZero + kMagnitudes[i];
      levels[i + 8] = kIntegerZero - kMagnitudes[i];
    }
    return levels;
  }();

  static HWY_INLINE Words decode(Words stored, int step) {
    const Words nibbles =
        And(step < Int8Codec::kSteps ? stored : hn::ShiftRight<4>(stored), Set(u32, 0x0f0f0f0f));
    const Words levels =
        TableLookupBytes(LoadDup128(u32, reinterpret_cast<const Word*>(kLevels.data())), nibbles);
    return Int8Codec::decode(levels, step % Int8Codec::kSteps);
  }
};

// Stored words of one channel in one block.
template <class Codec>
inline constexpr int kBlockWords = kBlock / (Codec::kSteps * Codec::Dot::kDepth);

template <class Visitor>
HWY_INLINE void with_codec(Format format, const Visitor& visit) {
  switch (format) {
    case Format::f32:
      return visit(Plain<FloatDot>());
    case Format::f16:
      return visit(F16ToFloat());
    case Format::bf16:  // NOLINT(bugprone-branch-clone): only where there is no bfloat16 instruction
      return visit(Bf16Codec());
    case Format::bf16_exact:
      return visit(Bf16ToFloat());
    case Format::fp8:
      return visit(Fp8Codec());
    case Format::int8:
      return visit(Int8Codec());
    case Format::int4:
      return visit(Int4Codec());
  }
}

}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
