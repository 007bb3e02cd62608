#include "backends/cpu/kernels/matmul.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/matmul.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/kernels/inputs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu::HWY_NAMESPACE {
namespace {

// Far enough to hide the latency of memory, near enough that little is wasted at the end of a matrix.
constexpr size_t kFetchDistance = 8192;

template <class Dot>
constexpr bool kIsInteger = std::is_same_v<Dot, IntegerDot>;

struct IntegerSums {
  float* sums;
  const InputScale* input_scales;
  const hwy::bfloat16_t* weight_scales;
  bool first;

  HWY_INLINE Integers start(size_t row) const { return Set(i32, input_scales[row].offset); }
  HWY_INLINE Floats channel_scales(size_t vector) const {
    return PromoteTo(f32, Load(half_bf16, weight_scales + vector * kLanes));
  }
  HWY_INLINE Floats add(size_t row, Floats scales, Integers sum, Floats before) const {
    return MulAdd(ConvertTo(f32, sum), Mul(scales, Set(f32, input_scales[row].scale)), before);
  }
};

// Lays the inputs out as [block][row][step].
template <class Dot>
HWY_NOINLINE HWY_FLATTEN void prepare(Rows inputs, int count, const MatmulWorkspace::Prepared& prepared) {
  for (size_t row = 0; row < inputs.size(); ++row) {
    const float* const next_row = inputs[std::min(row + 1, inputs.size() - 1)];
    for (int first = 0, place = row; first < count; first += kBlock, place += inputs.size()) {
      BALLAST_UNROLLED for (int line = 0; line < kBlock; line += 16) hwy::Prefetch(next_row + first + line);
      const InputBlock block = load_block(inputs[row] + first, count - first);
      Word* const words = prepared.words.data<Word>() + place * kInputStride<Dot>;
      if constexpr (kIsInteger<Dot>) {
        prepared.scales.data<InputScale>()[place] = quantize_block(block, words);
      } else {
        store_block<Dot>(block, words);
      }
    }
  }
}

template <class Codec>
HWY_NOINLINE void multiply_panel(const PackedMatrix& matrix, int channel, int rows,
                                 const MatmulWorkspace::Prepared& prepared, Word* strip, float* sums) {
  using Dot = Codec::Dot;
  const BlockMultiplier<Codec> multiply_block(rows);
  const size_t block_bytes = matrix.block_bytes() * kPanel;
  const std::byte* stored = matrix.panel(channel);
  const float* const scales = matrix.format == Format::fp8 ? matrix.block_scales(channel) : nullptr;
  for (int block = 0; block < matrix.blocks(); ++block, stored += block_bytes) {
    const BlockProduct product{prepared.words.data<Word>() + block * rows * kInputStride<Dot>,
                               reinterpret_cast<const Word*>(stored), kBlockWords<Codec>, strip,
                               stored + divide_up(kFetchDistance, block_bytes) * block_bytes};
    if constexpr (kIsInteger<Dot>) {
      constexpr size_t kWordBytes = kBlockWords<Codec> * kPanel * sizeof(Word);
      for (size_t line = kWordBytes; line < block_bytes; line += 64) hwy::Prefetch(product.ahead + line);
      multiply_block(product,
                     IntegerSums{sums, prepared.scales.data<InputScale>() + block * rows,
                                 reinterpret_cast<const hwy::bfloat16_t*>(stored + kWordBytes), block == 0});
    } else {
      multiply_block(product, ScaledSums{sums, scales ? scales[block] * Codec::kScale : 1, block == 0});
    }
  }
}

void sum_panel(const PackedMatrix& matrix, Rows inputs, int channel, uint64_t inputs_id,
               MatmulWorkspace::Prepared& prepared, Word* strip, float* sums) {
  with_codec(matrix.format, [&]<class Codec>(Codec) HWY_ATTR {
    if (prepared.inputs_id != inputs_id || prepared.format != matrix.format) {
      prepare<typename Codec::Dot>(inputs, matrix.inputs, prepared);
      prepared.inputs_id = inputs_id;
      prepared.format = matrix.format;
    }
    multiply_panel<Codec>(matrix, channel, inputs.size(), prepared, strip, sums);
  });
}

// What remains to be done to the sums of one vector of channels.
struct Finisher {
  Finisher(const Affine& affine, int channel, size_t count)
      : scale(affine.weights.format == Format::fp8
                  ? LoadN(f32, affine.weights.channel_scales() + channel, count)
                  : Set(f32, 1)),
        bias(affine.bias ? LoadN(f32, affine.bias + channel, count) : Zero(f32)) {}

  HWY_INLINE Floats operator()(const float* sums) const { return MulAdd(Load(f32, sums), scale, bias); }

  Floats scale;
  Floats bias;
};

template <class Tag>
HWY_INLINE void store_first(hn::Vec<Tag> values, Tag tag, hn::TFromD<Tag>* place, size_t count) {
  count >= kLanes ? StoreU(values, tag, place) : StoreN(values, tag, place, count);
}

void finish_panel(const Product& product, int first_channel, const float* sums, const float* gate_sums) {
  const int end = std::min(first_channel + kPanel, product.main.weights.channels);
  const Rows outputs = product.outputs;
  const bool gated = product.gate.weights.data != nullptr;
  const bool narrow = product.narrow;
  const Floats scale = Set(f32, product.scale);
  for (int channel = first_channel; channel < end; channel += kLanes) {
    const size_t count = end - channel;
    const Finisher main(product.main, channel, count);
    const Finisher gate(product.gate, channel, count);
    for (size_t row = 0, place = channel - first_channel; row < outputs.size(); ++row, place += kPanel) {
      Floats values = Mul(main(sums + place), scale);
      if (gated) {
        const Floats gating = gate(gate_sums + place);
        values = Div(Mul(values, gating), Add(Set(f32, 1), power_of_two(Mul(gating, Set(f32, -kLog2E)))));
      }
      if (narrow) {
        store_first(DemoteTo(half_bf16, values), half_bf16,
                    reinterpret_cast<hwy::bfloat16_t*>(outputs[row]) + channel, count);
      } else {
        store_first(values, f32, outputs[row] + channel, count);
      }
    }
  }
}

void multiply_band(const Product& product, int first_channel, uint64_t inputs_id,
                   MatmulWorkspace& workspace) {
  const PackedMatrix& main = product.main.weights;
  const PackedMatrix& gate = product.gate.weights;
  auto& [sums, gate_sums] = workspace.sums;
  for (int channel = first_channel; channel < std::min(first_channel + kBand, main.channels);
       channel += kPanel) {
    // The outputs are seldom in the cache, and the stores would wait for them.
    const size_t element = product.narrow ? 2 : 4;
    for (size_t row = 0; row < product.outputs.size(); ++row) {
      const std::byte* const start = reinterpret_cast<std::byte*>(product.outputs[row]) + channel * element;
      for (size_t line = 0; line < kPanel * element; line += 64) __builtin_prefetch(start + line, 1);
    }
    if (gate.data) {
      sum_panel(gate, product.inputs, channel, inputs_id, workspace.prepared[gate.format != main.format],
                workspace.strip.data(), gate_sums.data());
    }
    sum_panel(main, product.inputs, channel, inputs_id, workspace.prepared[0], workspace.strip.data(),
              sums.data());
    finish_panel(product, channel, sums.data(), gate_sums.data());
  }
}

}  // namespace
}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ballast::cpu {
namespace {

HWY_EXPORT(multiply_band);

size_t input_bytes(int most_inputs) { return kChunkRows * round_up(most_inputs, kBlock) * sizeof(float); }

}  // namespace

MatmulWorkspace::MatmulWorkspace(int most_inputs) {
  for (Prepared& each : prepared) {
    each.words = Region(input_bytes(most_inputs), Region::Pages::huge);
    each.scales = Region(2 * input_bytes(most_inputs) / kBlock);
  }
}

void multiply(const Product& product, int first_channel, uint64_t inputs_id, MatmulWorkspace& workspace) {
  HWY_DYNAMIC_DISPATCH(multiply_band)(product, first_channel, inputs_id, workspace);
}

}  // namespace ballast::cpu
#endif
