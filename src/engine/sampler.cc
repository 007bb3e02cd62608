#include "engine/sampler.h"

#include <hwy/contrib/algo/find-inl.h>
#include <hwy/contrib/math/math-inl.h>
#include <hwy/contrib/sort/vqsort.h>
#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/numbers.h"

namespace ballast {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::FixedTag<float, hn::MaxLanes(hn::ScalableTag<float>())> f32;
constexpr size_t kLanes = hn::MaxLanes(f32);
using Floats = hn::Vec<decltype(f32)>;

// A token that is e^-80 times as likely as the best is never drawn, and slow to compute with.
constexpr float kLeastExponent = -80;

// Calls visit(first token, logits) for each vector; the last one is filled up with -infinity.
void for_vectors(std::span<const float> logits, const auto& visit) {
  size_t first = 0;
  for (; first + kLanes <= logits.size(); first += kLanes) visit(first, LoadU(f32, &logits[first]));
  visit(first, LoadNOr(Set(f32, -INFINITY), f32, logits.data() + first, logits.size() - first));
}

float find_highest(std::span<const float> logits) {
  Floats highest = Set(f32, -INFINITY);
  auto invalid = MaskFalse(f32);
  for_vectors(logits, [&](size_t, Floats values) {
    highest = Max(highest, values);
    invalid = Or(invalid, IsNaN(values));
  });
  return AllFalse(f32, invalid) ? ReduceMax(f32, highest) : NAN;
}

// A token's probability, times a constant.
struct Weigher {
  float highest;
  float sharpness;  // 1 / temperature
  float floor = -INFINITY;

  Floats operator()(Floats logits) const {
    const Floats exponents = Mul(Sub(logits, Set(f32, highest)), Set(f32, sharpness));
    const Floats weights = hn::Exp(f32, Max(exponents, Set(f32, kLeastExponent)));
    return IfThenElseZero(And(Ge(logits, Set(f32, floor)), Gt(exponents, Set(f32, kLeastExponent))), weights);
  }

  // Floats are summed in short runs only, to keep their rounding small.
  static constexpr size_t kRun = 256;
  double sum(std::span<const float> logits) const {
    double total = 0;
    for (size_t first = 0; first < logits.size(); first += kRun) {
      Floats run = Zero(f32);
      for_vectors(logits.subspan(first, std::min(kRun, logits.size() - first)),
                  [&](size_t, Floats values) { run = Add(run, (*this)(values)); });
      total += ReduceSum(f32, run);
    }
    return total;
  }

  // The first position at which the sum passes `target`, or the last that has any weight.
  size_t find(std::span<const float> logits, double target) const {
    size_t found = 0;
    for (const size_t stride : {kRun, size_t{1}}) {
      const size_t end = stride == 1 ? std::min(found + kRun, logits.size()) : logits.size();
      double remaining = target;
      for (size_t first = found; first < end && remaining >= 0; first += stride) {
        const double weight = sum(logits.subspan(first, std::min(stride, end - first)));
        if (weight == 0) continue;
        found = first;
        target = remaining;
        remaining -= weight;
      }
    }
    return found;
  }
};

// Sorts by logit, and then prefers the lower token.
uint64_t sort_key(float logit, size_t token) {
  const auto bits = std::bit_cast<uint32_t>(logit + 0.0F);
  return uint64_t{(bits >> 31) != 0 ? ~bits : bits | 0x80000000} << 32 | static_cast<uint32_t>(~token);
}

Token token_of(uint64_t key) { return static_cast<Token>(~key); }

}  // namespace

Generated not_finite() { return {.finish = Finish::error, .error = "no token has a finite logit"}; }

void Sampler::rank(std::span<const float> logits, size_t count, float floor) {
  ranked_.clear();
  const auto keep_best = [&] {
    hwy::VQSort(ranked_.data(), ranked_.size(), hwy::SortDescending());
    ranked_.resize(std::min(count, ranked_.size()));
  };
  for_vectors(logits, [&](size_t first, Floats values) {
    if (AllFalse(f32, Ge(values, Set(f32, floor)))) return;
    for (size_t token = first; token < std::min(first + kLanes, logits.size()); ++token) {
      if (logits[token] >= floor) ranked_.push_back(sort_key(logits[token], token));
    }
    if (ranked_.size() > 2 * count + 64) {
      keep_best();
      floor = std::nextafter(logits[token_of(ranked_.back())], INFINITY);
    }
  });
  keep_best();
}

// As in transformers: temperature, then top-k, then top-p of what is left, then min-p.
Token Sampler::draw(std::span<const float> logits, float highest, const Sampling& sampling, double fraction) {
  Weigher weigh{highest, std::min(1 / sampling.temperature, 1e30F)};
  const float likely_enough =
      sampling.min_p > 0 ? highest + sampling.temperature * std::log(sampling.min_p) : -INFINITY;
  const bool has_top_k = sampling.top_k > 0 && sampling.top_k < std::ssize(logits);
  if (!has_top_k && sampling.top_p >= 1) {
    weigh.floor = likely_enough;
    return static_cast<Token>(weigh.find(logits, fraction * weigh.sum(logits)));
  }

  double total = 0;
  if (has_top_k) {
    rank(logits, sampling.top_k, -INFINITY);
  } else {
    // All the tokens below this floor together are too unlikely to reach into the top-p, so they need no
    // sorting.
    total = weigh.sum(logits);
    const double negligible =
        std::min(1.0, (1 - sampling.top_p) * total / static_cast<double>(logits.size()));
    rank(logits, logits.size(), highest + sampling.temperature * static_cast<float>(std::log(negligible)));
  }
  best_logits_.clear();
  for (const uint64_t key : ranked_) best_logits_.push_back(logits[token_of(key)]);
  std::span<const float> kept = best_logits_;
  if (has_top_k) total = weigh.sum(kept);
  if (sampling.top_p < 1)
    kept = kept.first(weigh.find(kept, std::nextafter(sampling.top_p * total, 0.0)) + 1);
  weigh.floor = likely_enough;
  return token_of(ranked_[weigh.find(kept, fraction * weigh.sum(kept))]);
}

Generated Sampler::sample(std::span<const float> logits, const Sampling& sampling, size_t position) {
  const float highest = find_highest(logits);
  if (!std::isfinite(highest)) return not_finite();
  if (sampling.temperature == 0)
    return {{static_cast<Token>(hn::Find(f32, highest, logits.data(), logits.size()))}};
  return {{draw(logits, highest, sampling, random_fraction(sampling.seed, position))}};
}

Generated Sampler::score(std::span<const float> logits, Generated result, int top_logprobs) {
  const float highest = find_highest(logits);
  if (!std::isfinite(highest)) return not_finite();
  const auto log_total = static_cast<float>(std::log(Weigher{highest, 1}.sum(logits)));
  const auto logprob = [&](Token token) { return logits[token] - highest - log_total; };
  result.chosen.logprob = logprob(result.chosen.token);
  if (top_logprobs > 0) {
    rank(logits, top_logprobs, -INFINITY);
    for (const uint64_t key : ranked_) result.top.push_back({token_of(key), logprob(token_of(key))});
  }
  return result;
}

}  // namespace ballast
