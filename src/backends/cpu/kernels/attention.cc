#include "backends/cpu/kernels/attention.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels/attention.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/kernels/inputs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ballast::cpu::HWY_NAMESPACE {
namespace {

using Dot = Bf16Codec::Dot;
constexpr int kStride = kInputStride<Dot>;
constexpr int kPagePairs = kPageTokens / 2;

int key_pairs(const CacheShape& shape) { return divide_up(shape.key_width, 2); }

// The panel that has `position` among its channels.
Word* key_panel(const HeadCache& cache, int position) {
  return reinterpret_cast<Word*>(cache.keys(position)) +
         position % kPageTokens / kPanel * kPanel * key_pairs(cache.shape);
}

void put_key(const HeadCache& cache, int position, int first, std::span<const float> key) {
  auto* const halves = reinterpret_cast<hwy::bfloat16_t*>(key_panel(cache, position) + position % kPanel);
  for (size_t start = 0; start < key.size(); start += kLanes) {
    std::array<hwy::bfloat16_t, kLanes> rounded;
    StoreU(DemoteTo(half_bf16, LoadN(f32, &key[start], key.size() - start)), half_bf16, rounded.data());
    for (size_t i = 0, at = first + start; i < std::min<size_t>(kLanes, key.size() - start); ++i, ++at) {
      halves[at / 2 * 2 * kPanel + at % 2] = rounded[i];
    }
  }
}

// An even position clears its partner, so that nothing of the page's last owner is ever multiplied.
void put_value(const HeadCache& cache, int position, std::span<const float> value) {
  Word* const pair = reinterpret_cast<Word*>(cache.values(position)) + position % kPageTokens / 2 * kPanel;
  for (size_t first = 0; first < value.size(); first += kLanes) {
    Word* const place = pair + first / kPanel * kPanel * kPagePairs + first % kPanel;
    const Words high =
        BitCast(u32, PromoteTo(f32, DemoteTo(half_bf16, LoadN(f32, &value[first], value.size() - first))));
    Store(position % 2 == 0 ? hn::ShiftRight<16>(high) : OrAnd(high, Load(u32, place), Set(u32, 0xffff)), u32,
          place);
  }
}

// Lays out the start of a page's first `count` keys as a panel of values, from element `first` on.
const Word* turn_keys(const HeadCache& cache, int page_start, int count, int first, Word* panel) {
  const int pairs = key_pairs(cache.shape);
  for (int position = 0; position < count; position += kLanes) {
    for (int pair = first / 2; pair < std::min(pairs, (first + kPanel) / 2); pair += kLanes) {
      const Word* corner = key_panel(cache, page_start + position) + pair * kPanel + position % kPanel;
      size_t stride = kPanel;
      alignas(64) Word edge[kLanes * kLanes];
      if (pair + kLanes > pairs) {
        for (int i = 0; i < kLanes; ++i)
          Store(pair + i < pairs ? Load(u32, corner + i * kPanel) : Zero(u32), u32, edge + i * kLanes);
        corner = edge;
        stride = kLanes;
      }
      const auto keys = load_transposed(reinterpret_cast<const std::byte*>(corner), stride * sizeof(Word));
      BALLAST_UNROLLED for (int i = 0; i < kLanes; i += 2) {
        const Words partner = position + i + 1 < count ? keys[i + 1] : Zero(u32);
        Word* const place = panel + (position + i) / 2 * kPanel + 2 * pair - first;
        StoreInterleaved2(BitCast(u16, keys[i]), BitCast(u16, partner), u16,
                          reinterpret_cast<uint16_t*>(place));
      }
    }
  }
  return panel;
}

class Attender {
 public:
  Attender(const HeadCache& cache, std::span<const Query> queries, float scale, int output_width,
           const AttentionWorkspace& workspace)
      : cache_(cache),
        queries_(queries),
        workspace_(workspace),
        rows_(queries.size()),
        multiply_block_(rows_),
        end_(queries.back().position + 1),
        output_width_(output_width),
        scale_(scale * kLog2E) {}

  void run() {
    prepare_queries();
    highest_.fill(std::numeric_limits<float>::lowest());
    totals_.fill(0);
    for (int start = 0; start < end_; start += kSegment) {
      const int end = std::min(end_, start + kSegment);
      score(start, end);
      for (int row = 0; row < rows_; ++row) weigh(row, start, end);
      gather_values(start, end);
    }
    for (int row = 0; row < rows_; ++row) {
      const Floats inverse = Set(f32, 1 / totals_[row]);
      for (int first = 0; first < output_width_; first += kLanes) {
        StoreN(Mul(Load(f32, sums(row, first)), inverse), f32, queries_[row].output + first,
               output_width_ - first);
      }
    }
  }

 private:
  // All three are [panel or block][row][...], and count positions from the segment's start.
  float* scores(int row, int at) const {
    return workspace_.scores.data<float>() + (at / kPanel * rows_ + row) * kPanel + at % kPanel;
  }
  Word* weights(int row, int at) const {
    return workspace_.weights.data<Word>() + (at / kBlock * rows_ + row) * kStride +
           at % kBlock / Dot::kDepth;
  }
  float* sums(int row, int channel) const {
    return workspace_.sums.data<float>() + (channel / kPanel * rows_ + row) * kPanel + channel % kPanel;
  }

  const Word* value_panels(int position) const {
    return reinterpret_cast<const Word*>(cache_.values(position));
  }

  HWY_NOINLINE void multiply(const Word* inputs, const Word* panel, int words, const void* ahead,
                             ScaledSums sums) const {
    multiply_block_(
        {inputs, panel, words, workspace_.strip.data<Word>(), static_cast<const std::byte*>(ahead)}, sums);
  }

  void prepare_queries() const {
    Word* words = workspace_.queries.data<Word>();
    for (int first = 0; first < cache_.shape.key_width; first += kBlock) {
      for (const Query& query : queries_) {
        store_block<Dot>(load_block(query.values + first, cache_.shape.key_width - first), words);
        words += kStride;
      }
    }
  }

  // Each product fetches the panel that comes next. Anything further ahead would leave the L1 cache again.
  void score(int start, int end) const {
    const int pairs = key_pairs(cache_.shape);
    for (int position = start; position < end; position += kPanel) {
      const Word* const panel = key_panel(cache_, position);
      const bool values_follow = position + kPanel >= end && cache_.shape.value_width != 0;
      const Word* const ahead =
          values_follow ? value_panels(start) : key_panel(cache_, std::min(position + kPanel, end_ - 1));
      for (int pair = 0; pair < pairs; pair += kBlock / 2) {
        multiply(workspace_.queries.data<Word>() + pair * 2 / kBlock * rows_ * kStride, panel + pair * kPanel,
                 std::min(kBlock / 2, pairs - pair), ahead + pair * kPanel,
                 {scores(0, position - start), scale_, pair == 0});
      }
    }
  }

  // Turns a row's scores into weights, which are zero past its own position.
  HWY_FLATTEN void weigh(int row, int start, int end) {
    const int visible = std::clamp(queries_[row].position + 1 - start, 0, end - start);
    const int whole = visible / kPanel * kPanel;
    const auto seen = [&](int at) HWY_ATTR { return FirstN(f32, std::max(0, visible - at)); };

    Floats highest = Set(f32, highest_[row]);
    for (int at = 0; at < whole; at += kPanel) {
      const float* const panel = scores(row, at);
      highest = Max(highest, Max(Max(Load(f32, panel), Load(f32, panel + kLanes)),
                                 Max(Load(f32, panel + 2 * kLanes), Load(f32, panel + 3 * kLanes))));
    }
    for (int at = whole; at < visible; at += kLanes)
      highest = MaskedMaxOr(highest, seen(at), highest, Load(f32, scores(row, at)));
    highest = MaxOfLanes(f32, highest);

    Floats total = Zero(f32);
    const auto weigh_panel = [&](int at, const auto& mask) HWY_ATTR {
      const float* const panel = scores(row, at);
      Word* const words = weights(row, at);
      BALLAST_UNROLLED for (int lane = 0; lane < kPanel; lane += 2 * kLanes) {
        const Floats first = mask(at + lane, power_of_two(Sub(Load(f32, panel + lane), highest)));
        const Floats second =
            mask(at + lane + kLanes, power_of_two(Sub(Load(f32, panel + lane + kLanes), highest)));
        total = Add(total, Add(first, second));
        store_inputs<Dot>(first, second, words + lane / Dot::kDepth);
      }
    };
    for (int at = 0; at < whole; at += kPanel)
      weigh_panel(at, [](int, Floats values) HWY_ATTR { return values; });
    for (int at = whole; at < end - start; at += kPanel) {
      weigh_panel(at, [&](int first, Floats values) HWY_ATTR { return IfThenElseZero(seen(first), values); });
    }

    const Floats fading = power_of_two(Sub(Set(f32, highest_[row]), highest));
    for (int first = 0; start != 0 && first < output_width_; first += kLanes) {
      Store(Mul(Load(f32, sums(row, first)), fading), f32, sums(row, first));
    }
    totals_[row] = totals_[row] * GetLane(fading) + ReduceSum(f32, total);
    highest_[row] = GetLane(highest);
  }

  void gather_values(int start, int end) const {
    for (int position = start; position < end; position += kPageTokens) {
      const int count = std::min(kPageTokens, end - position);
      const bool values_follow = position + kPageTokens < end && cache_.shape.value_width != 0;
      const Word* const ahead =
          values_follow ? value_panels(position + kPageTokens) : key_panel(cache_, std::min(end, end_ - 1));
      for (int first = 0; first < output_width_; first += kPanel) {
        const Word* const panel =
            cache_.shape.value_width != 0
                ? value_panels(position) + first * kPagePairs
                : turn_keys(cache_, position, count, first, workspace_.turned_values.data<Word>());
        multiply(weights(0, position - start), panel, divide_up(count, 2), ahead + first * kPagePairs,
                 {sums(0, first), 1, position == 0});
      }
    }
  }

  const HeadCache& cache_;
  std::span<const Query> queries_;
  const AttentionWorkspace& workspace_;
  int rows_;
  BlockMultiplier<Bf16Codec> multiply_block_;
  int end_;
  int output_width_;
  float scale_;
  std::array<float, kMostQueries> highest_;
  std::array<float, kMostQueries> totals_;
};

void run_attender(const HeadCache& cache, std::span<const Query> queries, float scale, int output_width,
                  const AttentionWorkspace& workspace) {
  Attender(cache, queries, scale, output_width, workspace).run();
}

}  // namespace
}  // namespace ballast::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ballast::cpu {

HWY_EXPORT(put_key);
HWY_EXPORT(put_value);
HWY_EXPORT(run_attender);

AttentionWorkspace::AttentionWorkspace(int most_width)
    : queries(kMostQueries * round_up(most_width, kBlock) * sizeof(float)),
      scores(kMostQueries * kSegment * sizeof(float)),
      weights(scores.size()),
      sums(queries.size()),
      turned_values(kPageTokens * kBand * 2),
      strip(kBlock * kBand * sizeof(float)) {}

void store_key(const HeadCache& cache, int position, int first, std::span<const float> key) {
  HWY_DYNAMIC_DISPATCH(put_key)(cache, position, first, key);
}

void store_value(const HeadCache& cache, int position, std::span<const float> value) {
  HWY_DYNAMIC_DISPATCH(put_value)(cache, position, value);
}

void attend(const HeadCache& cache, std::span<const Query> queries, float scale, int output_width,
            const AttentionWorkspace& workspace) {
  HWY_DYNAMIC_DISPATCH(run_attender)(cache, queries, scale, output_width, workspace);
}

}  // namespace ballast::cpu
#endif
