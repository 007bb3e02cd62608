#include "engine/speculation.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace ballast {
namespace {

// How far each observation moves an estimate.
constexpr double kLearningRate = 0.125;

// After this many steps in a row with guesses, one goes without, to see what a plain step costs by now.
constexpr int kStepsBetweenChecks = 32;

}  // namespace

NgramGuesser::NgramGuesser() : chances_{0, 0.15, 0.3, 0.45, 0.55, 0.6, 0.65, 0.7, 0.8} {}

void NgramGuesser::follow(std::span<const Token> tokens) {
  if (matched_ == 0) return search(tokens);
  const bool right = tokens[source_] == tokens.back();
  chances_[matched_] = std::lerp(chances_[matched_], right ? 1.0 : 0.0, kLearningRate);
  if (!right) return search(tokens);
  ++source_;
  matched_ = std::min(matched_ + 1, kLongestMatch);
}

void NgramGuesser::search(std::span<const Token> tokens) {
  matched_ = 0;
  for (size_t source = tokens.size() - 1; source > 0 && matched_ < kLongestMatch; --source) {
    size_t length = 0;
    while (length < std::min(source, kLongestMatch) &&
           tokens[source - 1 - length] == tokens[tokens.size() - 1 - length])
      ++length;
    if (length > matched_) {
      matched_ = length;
      source_ = source;
    }
  }
}

void NgramGuesser::guess(std::span<const Token> tokens, int most, double least_chance,
                         std::vector<Token>& guesses) const {
  double chance = 1;
  for (size_t count = 0; std::cmp_less(count, most); ++count) {
    chance *= chances_[std::min(matched_ + count, kLongestMatch)];
    if (chance <= least_chance) return;
    // A source that runs into the sequence's end repeats itself.
    guesses.push_back(tokens[source_ + count % (tokens.size() - source_)]);
  }
}

double GuessPrice::get(int sequences) const {
  const Estimate& estimate = by_batch_[std::bit_width(static_cast<unsigned>(sequences))];
  return estimate.plain_token_seconds == 0 || estimate.steps_with_guesses >= kStepsBetweenChecks
             ? 1
             : estimate.price;
}

void GuessPrice::record(int sequences, int guesses, double seconds) {
  Estimate& estimate = by_batch_[std::bit_width(static_cast<unsigned>(sequences))];
  double& plain = estimate.plain_token_seconds;
  if (guesses == 0) {
    plain = std::lerp(plain, seconds / sequences,
                      plain == 0 || estimate.steps_with_guesses != 0 ? 1 : kLearningRate);
    estimate.steps_with_guesses = 0;
  } else {
    // The upper bound keeps near-certain guesses coming, so that a price that was measured too high can fall.
    const double price = std::clamp((seconds / plain - sequences) / guesses, 0.1, 0.9);
    estimate.price = std::lerp(estimate.price, price, kLearningRate);
    ++estimate.steps_with_guesses;
  }
}

}  // namespace ballast
