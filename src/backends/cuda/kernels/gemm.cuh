#pragma once

#include "backends/cuda/kernels/common.cuh"

// Every product. The weights are the MMA's wide operand, and tokens its columns, so a token's result does
// not depend on the others. Each warp has two strips: neighbours, or the same one of the gate and the main
// matrix.
namespace ballast::cuda {

template <int kTiles, bool kWithFloats>
class GemmBlock {
  using Arguments = Gemm<kTiles, kWithFloats>;
  using Sums = float[2][kTiles][4];
  static constexpr int kThreads = Arguments::kThreads;

 public:
  BALLAST_DEVICE GemmBlock(const Arguments& arguments, const Product& product, int first, int rows)
      : arguments_(arguments),
        product_(product),
        first_(first),
        rows_(rows),
        gated_(product.gate.data != nullptr),
        matrices_{gated_ ? product.gate : product.main, product.main},
        inputs_(product.inputs) {
    const int number = block_index().y * (kThreads / kWarp) + warp_index();
    strips_[0] = gated_ ? number : 2 * number;
    strips_[1] = gated_ ? number : 2 * number + 1;
  }

  BALLAST_DEVICE void run() {
    const int slabs = product_.main.slabs();
    const int segments = Arguments::segments(slabs);
    const bool is_spread = grid_size().z > 1;
    int segment = block_index().z;
    const int begin = slabs * segment / segments;
    const int end = is_spread ? slabs * (segment + 1) / segments : slabs;

    Sums sums = {};
    Sums totals = {};
    for (int ahead = 0; ahead < Arguments::kStages - 1; ++ahead) fetch(begin + ahead, end);
    for (int slab = begin; slab < end; ++slab) {
      const float scales[2] = {block_scale(0, slab), block_scale(1, slab)};
      await_copies<Arguments::kStages - 2>();
      sync_block();
      fetch(slab + Arguments::kStages - 1, end);
      multiply(slab, scales, sums);
      if (slab + 1 != slabs * (segment + 1) / segments) continue;
      ++segment;
      for_each([&](int side, int tile, int at) {
        totals[side][tile][at] += sums[side][tile][at];
        sums[side][tile][at] = 0;
      });
    }
    if constexpr (kTiles == 1) {
      if (is_spread && !gather_segments(totals)) return;
    }
    finish(totals);
  }

 private:
  template <class Visit>
  BALLAST_DEVICE static void for_each(Visit visit) {
    BALLAST_UNROLL
    for (int at = 0; at < 2 * kTiles * 4; ++at) visit(at / (4 * kTiles), at / 4 % kTiles, at % 4);
  }

  BALLAST_DEVICE bool has_strip(int side) const { return strips_[side] < matrices_[side].strips(); }
  BALLAST_DEVICE bool is_float(int side) const {
    return kWithFloats && matrices_[side].format == Format::f32;
  }
  BALLAST_DEVICE float block_scale(int side, int slab) const {
    const Matrix& matrix = matrices_[side];
    return matrix.format == Format::fp8 && has_strip(side)
               ? matrix.block_scales(strips_[side] * kStrip)[slab / 2]
               : 1;
  }

  BALLAST_DEVICE int input_row(int token) const {
    const int row = first_ + least(token, rows_ - 1);
    return arguments_.input_rows != nullptr ? arguments_.input_rows[row] : row;
  }
  BALLAST_DEVICE std::byte* staged_inputs(int slab, int token) const {
    return shared_memory() + slab % Arguments::kStages * arguments_.stage_bytes() +
           token * Arguments::kInputRowBytes;
  }
  BALLAST_DEVICE std::byte* staged_weights(int slab, int side) const {
    return staged_inputs(slab, Arguments::kTokens) + (2 * warp_index() + side) * arguments_.slab_bytes +
           16 * lane_index();
  }
  BALLAST_DEVICE const std::byte* stored_weights(int slab, int side) const {
    return matrices_[side].data + matrices_[side].slab_offset(strips_[side], slab) + 16 * lane_index();
  }

  BALLAST_DEVICE void fetch(int slab, int end) const {
    if (slab < end) {
      BALLAST_UNROLL
      for (int side = 0; side < 2; ++side) {
        if (!has_strip(side) || is_float(side)) continue;
        for (int at = 0; at < matrices_[side].slab_bytes(); at += 16 * kWarp)
          copy_async(staged_weights(slab, side) + at, stored_weights(slab, side) + at);
      }
      for (int piece = thread_index(); piece < 64 * divide_up(rows_, 8); piece += kThreads) {
        copy_async(staged_inputs(slab, piece / 8) + piece % 8 * 16,
                   inputs_[input_row(piece / 8)] + slab * kSlab + piece % 8 * 8);
      }
    }
    commit_copies();
  }

  // As pairs of bfloat16: this lane's 16 inputs of channel g, and of channel g + 8.
  BALLAST_DEVICE void load_weights(int slab, int side, uint32_t (&pairs)[2][8]) const {
    const std::byte* const staged = staged_weights(slab, side);
    BALLAST_UNROLL
    for (int half = 0; half < 2; ++half) {
      const bool is_fp8 = matrices_[side].format == Format::fp8;
      const Words first = load_words(staged + (is_fp8 ? half : 2 * half) * 16 * kWarp);
      if (is_fp8) {
        BALLAST_UNROLL
        for (int at = 0; at < 8; ++at)
          pairs[half][at] = widen_fp8_pair(first.at[at / 2] << (at % 2 == 0 ? 8 : 0));
      } else {
        const Words second = load_words(staged + (2 * half + 1) * 16 * kWarp);
        BALLAST_UNROLL
        for (int at = 0; at < 4; ++at) pairs[half][at] = first.at[at], pairs[half][4 + at] = second.at[at];
      }
    }
  }

  // Which input an MMA takes for which k does not matter, so long as both operands agree. So each lane takes
  // 16 in a row.
  BALLAST_DEVICE void multiply(int slab, const float (&scales)[2], Sums& sums) const {
    uint32_t weights[2][2][8] = {};
    BALLAST_UNROLL
    for (int side = 0; side < 2; ++side) {
      if (!has_strip(side)) continue;
      is_float(side) ? multiply_floats(slab, side, sums[side][0]) : load_weights(slab, side, weights[side]);
    }
    BALLAST_UNROLL
    for (int tile = 0; tile < kTiles; ++tile) {
      if (8 * tile >= rows_) break;
      const std::byte* const staged =
          staged_inputs(slab, 8 * tile + lane_index() / 4) + lane_index() % 4 * 32;
      const Words inputs[2] = {load_words(staged), load_words(staged + 16)};
      BALLAST_UNROLL
      for (int side = 0; side < 2; ++side) {
        if (!has_strip(side) || is_float(side)) continue;
        float part[4] = {};
        BALLAST_UNROLL
        for (int at = 0; at < 8; at += 2) {
          const uint32_t operand[4] = {weights[side][0][at], weights[side][1][at], weights[side][0][at + 1],
                                       weights[side][1][at + 1]};
          mma(part, operand, inputs[at / 4].at[at % 4], inputs[at / 4].at[at % 4 + 1]);
        }
        BALLAST_UNROLL
        for (int at = 0; at < 4; ++at)
          sums[side][tile][at] = fmaf(part[at], scales[side], sums[side][tile][at]);
      }
    }
  }

  // For routers, and for checkpoints in float32 or float16.
  BALLAST_DEVICE void multiply_floats(int slab, int side, float (&sums)[4]) const {
    Words weights[2][4];
    BALLAST_UNROLL
    for (int round = 0; round < 8; ++round)
      weights[round / 4][round % 4] = load_words(stored_weights(slab, side) + round * 16 * kWarp);
    const int first = lane_index() % 4 * 16;
    const int real_inputs = product_.main.inputs - slab * kSlab - first;
    const Rows<float> exact = product_.exact_inputs;
    BALLAST_DONT_UNROLL
    for (int token = 0; token < rows_; ++token) {
      const auto* const narrow = reinterpret_cast<const Bf16*>(staged_inputs(slab, token)) + first;
      float parts[2] = {};
      BALLAST_UNROLL
      for (int at = 0; at < 16; ++at) {
        const float input = exact.data == nullptr ? from_bf16(narrow[at])
                            : at < real_inputs    ? exact[input_row(token)][slab * kSlab + first + at]
                                                  : 0;
        parts[0] = fmaf(float_of(weights[0][at / 4].at[at % 4]), input, parts[0]);
        parts[1] = fmaf(float_of(weights[1][at / 4].at[at % 4]), input, parts[1]);
      }
      const float whole[2] = {reduce_lanes<4>(parts[0], Plus()), reduce_lanes<4>(parts[1], Plus())};
      BALLAST_UNROLL
      for (int at = 0; at < 4; ++at) sums[at] += token == lane_index() % 4 * 2 + at % 2 ? whole[at / 2] : 0;
    }
  }

  // Returns true in the block that ends last, which then has the totals of all.
  BALLAST_DEVICE bool gather_segments(Sums& totals) const {
    const int place = block_index().y * grid_size().x + block_index().x;
    float* const partials =
        arguments_.partials + place * Arguments::kMostSegments * 8 * kThreads + thread_index();
    const auto offset = [](int segment, int side, int at) {
      return (segment * 8 + side * 4 + at) * kThreads;
    };
    for_each(
        [&](int side, int, int at) { partials[offset(block_index().z, side, at)] = totals[side][0][at]; });
    fence();
    sync_block();
    int& before = *reinterpret_cast<int*>(shared_memory());
    if (thread_index() == 0) before = atomic_add(arguments_.arrivals + place, 1);
    sync_block();
    if (before + 1 != grid_size().z) return false;
    fence();
    if (thread_index() == 0) arguments_.arrivals[place] = 0;
    for_each([&](int side, int, int at) {
      totals[side][0][at] = 0;
      for (int segment = 0; segment < grid_size().z; ++segment)
        totals[side][0][at] += load_fresh(partials + offset(segment, side, at));
    });
    return true;
  }

  BALLAST_DEVICE void finish(const Sums& totals) const {
    float scales[2][2] = {};
    float biases[2][2] = {};
    const auto channel_of = [&](int side, int half) {
      return strips_[side] * kStrip + lane_index() / 4 + 8 * half;
    };
    const int channels = matrices_[1].channels;
    BALLAST_UNROLL
    for (int at = 0; at < 4; ++at) {
      const int side = at / 2;
      const int channel = channel_of(side, at % 2);
      const float* const bias = gated_ && side == 0 ? product_.gate_bias : product_.bias;
      if (channel >= channels) continue;
      scales[side][at % 2] =
          matrices_[side].format == Format::fp8 ? matrices_[side].channel_scales()[channel] : 1;
      biases[side][at % 2] = bias != nullptr ? bias[channel] : 0;
    }
    const Rows<float> outputs = product_.outputs;
    const Rows<Bf16> narrow_outputs = product_.narrow_outputs;
    const float scale = product_.scale;
    for_each([&](int side, int tile, int at) {
      const auto value_of = [&](int each) {
        return fmaf(totals[each][tile][at], scales[each][at / 2], biases[each][at / 2]);
      };
      const int token = 8 * tile + lane_index() % 4 * 2 + at % 2;
      const int channel = channel_of(side, at / 2);
      if (token >= rows_ || (gated_ ? side == 0 : channel >= channels)) return;
      float value = value_of(side) * scale;
      if (gated_) value = channel < channels ? value * value_of(0) * sigmoid(value_of(0)) : 0;
      const int row =
          arguments_.output_rows != nullptr ? arguments_.output_rows[first_ + token] : first_ + token;
      outputs.data != nullptr ? void(outputs[row][channel] = value)
                              : void(narrow_outputs[row][channel] = to_bf16(value));
    });
  }

  const Arguments& arguments_;
  const Product& product_;
  const int first_;
  const int rows_;
  const bool gated_;
  const Matrix matrices_[2];
  const Rows<Bf16> inputs_;
  int strips_[2];
};

template <int kTiles, bool kWithFloats>
BALLAST_DEVICE void run(const Gemm<kTiles, kWithFloats>& gemm) {
  constexpr int kTokens = 8 * kTiles;
  const int number = block_index().x;
  ExpertJob job{};
  if (gemm.jobs == nullptr) {
    job = {number / gemm.chunks, number % gemm.chunks * kTokens};
    job.rows = least(kTokens, *gemm.count - job.first);
  } else if (number < *gemm.count) {
    job = gemm.jobs[number];
  }
  if (job.rows <= 0) return;
  const Product& product = gemm.products[job.slot];
  if (block_index().y * (product.gate.data != nullptr ? 64 : 128) >= product.main.channels) return;
  GemmBlock<kTiles, kWithFloats>(gemm, product, job.first, job.rows).run();
}

}  // namespace ballast::cuda
