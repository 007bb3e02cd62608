#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/ids.h"

namespace ballast {

// Guesses that a sequence goes on as it did the last time that it ended in the same tokens. It keeps score
// of its guesses whether or not they are tried, so learning how good they are costs no step.
class NgramGuesser {
 public:
  NgramGuesser();

  // Call it with the whole sequence, each time that has gained one token.
  void follow(std::span<const Token> tokens);

  // That the next guess would be right.
  double chance() const { return chances_[matched_]; }
  // Appends guesses while the chance that all so far are right is above `least_chance`.
  void guess(std::span<const Token> tokens, int most, double least_chance, std::vector<Token>& guesses) const;

 private:
  static constexpr size_t kLongestMatch = 8;

  void search(std::span<const Token> tokens);

  size_t source_ = 0;                              // the position of the token that is expected again
  size_t matched_ = 0;                             // how many tokens before it equal the sequence's last ones
  std::array<double, kLongestMatch + 1> chances_;  // of a right guess, by `matched_`
};

// Measures what it costs to try a guess, as a share of what a token costs without guessing. A guess pays if
// its chance of being right is higher than that.
class GuessPrice {
 public:
  double get(int sequences) const;
  // For a step that had no prompt to read.
  void record(int sequences, int guesses, double seconds);

 private:
  struct Estimate {
    double plain_token_seconds = 0;
    double price = 0.6;
    int steps_with_guesses = 0;  // in a row
  };
  std::array<Estimate, 33> by_batch_;  // by the bit width of the number of sequences
};

}  // namespace ballast
