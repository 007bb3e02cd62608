#include "backends/host/routing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/numbers.h"

namespace ballast {
namespace {

// Calls take(position) for the `count` largest values, largest first, and overwrites them. NaN counts as
// least, so that a model that has overflowed still gets distinct experts.
void take_best(std::span<float> values, size_t count, const auto& take) {
  constexpr float kTaken = -INFINITY;
  for (float& value : values) value = std::max(std::numeric_limits<float>::lowest(), value);
  for (size_t taken = 0; taken < count; ++taken) {
    const float best = std::reduce(values.begin(), values.end(), kTaken, std::ranges::max);
    const auto found = std::ranges::find(values, best);
    take(static_cast<size_t>(found - values.begin()));
    *found = kTaken;
  }
}

void score(op::Routing::Scoring scoring, std::span<float> logits) {
  if (scoring == op::Routing::Scoring::sigmoid) {
    for (float& logit : logits) logit = 1 / (1 + std::exp(-logit));
    return;
  }
  const float highest = std::ranges::max(logits);
  float sum = 0;
  for (float& logit : logits) sum += logit = std::exp(logit - highest);
  for (float& logit : logits) logit /= sum;
}

// Experts outside the best groups get a merit of zero.
void limit_to_groups(const op::Routing::Groups& groups, std::span<float> merits) {
  thread_local std::vector<float> worths;
  thread_local std::vector<float> remaining;
  const size_t size = merits.size() / groups.count;
  worths.assign(groups.count, 0);
  remaining.assign(merits.begin(), merits.end());
  for (size_t group = 0; group < worths.size(); ++group) {
    take_best(std::span(remaining).subspan(group * size, size), groups.scored,
              [&](size_t member) { worths[group] += merits[group * size + member]; });
  }
  remaining.assign(merits.size(), 0);
  take_best(worths, groups.chosen,
            [&](size_t group) { std::copy_n(&merits[group * size], size, &remaining[group * size]); });
  std::ranges::copy(remaining, merits.begin());
}

}  // namespace

void choose_experts(const op::Routing& routing, std::span<float> logits, std::span<const float> bias,
                    std::span<Choice> choices) {
  score(routing.scoring, logits);
  thread_local std::vector<float> merits;
  merits.assign(logits.begin(), logits.end());
  for (size_t expert = 0; expert < bias.size(); ++expert) merits[expert] += bias[expert];
  if (routing.groups.chosen < routing.groups.count) limit_to_groups(routing.groups, merits);

  float sum = 0;
  auto next = choices.begin();
  take_best(merits, choices.size(), [&](size_t expert) {
    *next++ = {static_cast<ExpertId>(expert), logits[expert]};
    sum += logits[expert];
  });
  const float divisor = routing.normalize ? std::max(sum, routing.least_sum) : 1;
  for (Choice& choice : choices) choice.weight = choice.weight / divisor * routing.scale;
}

// Each expert arrives after an exponential wait at the rate of its load, and the first ones win.
void draw_experts(std::span<const double> loads, uint64_t seed, std::span<Choice> choices) {
  thread_local std::vector<float> earliness;
  earliness.resize(loads.size());
  for (size_t expert = 0; expert < loads.size(); ++expert) {
    earliness[expert] = static_cast<float>(std::log(random_fraction(seed, expert)) / loads[expert]);
  }
  auto next = choices.begin();
  take_best(earliness, choices.size(),
            [&](size_t expert) { next++->expert = static_cast<ExpertId>(expert); });
}

}  // namespace ballast
