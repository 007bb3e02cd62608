#pragma once

#include "backends/cuda/kernels/common.cuh"

// A block draws one row's token. Weights are integers, so that no sum depends on the order of its terms.
namespace ballast::cuda {

class SamplingBlock {
  using Weight = unsigned long long;
  static constexpr int kThreads = Sample::kThreads;

 public:
  BALLAST_DEVICE SamplingBlock(const float* logits, int count, const Pick& pick)
      : logits_(logits), count_(count), pick_(pick), scratch_(reinterpret_cast<Weight*>(shared_memory())) {}

  // As on the host: temperature, then top-k, then top-p of what is left, then min-p.
  BALLAST_DEVICE void draw(Token& token) {
    Weight best = 0;
    for_tokens(
        [&](int at, float logit) { best = Most()(best, rank_key(logit != logit ? INFINITY : logit, at)); });
    const int likeliest = index_of(reduce_block<kThreads>(best, Most(), scratch_));
    highest_ = logits_[likeliest];
    const bool is_finite = highest_ - highest_ == 0;
    if (!is_finite || pick_.temperature == 0) {
      if (thread_index() == 0) token = is_finite ? likeliest : -1;
      return;
    }
    if (pick_.top_k > 0 && pick_.top_k < count_) raise_floor(pick_.top_k, false);
    if (pick_.top_p < 1) {
      const Weight total = reduce_block<kThreads>(own_weight(), Plus(), scratch_);
      raise_floor(static_cast<Weight>(ceil(double(pick_.top_p) * double(total))), true);
    }
    if (pick_.min_p > 0) floor_ = Most()(floor_, order_of(highest_ + pick_.temperature * logf(pick_.min_p)));

    Weight total = 0;
    Weight passed = scan_block<kThreads>(own_weight(), total);
    const auto target = static_cast<Weight>(pick_.fraction * double(total - 1));
    if (passed > target) return;
    for_tokens([&](int at, float logit) {
      if (passed > target) return;
      passed += weigh(logit);
      if (passed > target) token = at;
    });
  }

 private:
  template <class Visit>
  BALLAST_DEVICE void for_tokens(Visit visit) const {
    for (int at = thread_index(); at < count_; at += kThreads) visit(at, logits_[at]);
  }

  BALLAST_DEVICE Weight weigh(float logit) const {
    return order_of(logit) < floor_
               ? 0
               : static_cast<Weight>(expf((logit - highest_) / pick_.temperature) * 0x1p36F);
  }
  BALLAST_DEVICE Weight own_weight() const {
    Weight sum = 0;
    for_tokens([&](int, float logit) { sum += weigh(logit); });
    return sum;
  }

  // To the highest logit such that those at or above it come to `wanted`, found a byte at a time.
  BALLAST_DEVICE void raise_floor(Weight wanted, bool by_weight) {
    uint32_t found = 0;
    for (int shift = 24; shift >= 0; shift -= 8) {
      if (thread_index() < 256) scratch_[thread_index()] = 0;
      sync_block();
      for_tokens([&](int, float logit) {
        const uint32_t order = order_of(logit);
        if ((order ^ found) >> shift >> 8 != 0) return;
        if (const Weight weight = by_weight ? weigh(logit) : 1; weight != 0)
          atomic_add(scratch_ + (order >> shift & 255), weight);
      });
      sync_block();
      uint32_t byte = 255;
      for (; byte > 0 && scratch_[byte] < wanted; --byte) wanted -= scratch_[byte];
      found |= byte << shift;
      sync_block();
    }
    floor_ = Most()(floor_, found);
  }

  const float* logits_;
  int count_;
  Pick pick_;
  Weight* scratch_;
  float highest_ = 0;
  uint32_t floor_ = 0;
};

BALLAST_DEVICE void run(const Sample& sample) {
  const int row = block_index().x;
  if (row >= sample.view->rows || !(*sample.picks)[row].is_wanted) return;
  SamplingBlock(sample.logits[row], sample.vocabulary, (*sample.picks)[row]).draw(sample.tokens[row]);
}

}  // namespace ballast::cuda
