#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "base/numbers.h"

// What all back ends agree on in sending tokens to experts.
namespace ballast {

// The part of each rank's rows that moves at once. All ranks together send `most_rows` in a round, and up to
// one more each.
struct DispatchRound {
  std::span<const int> rank_rows;
  int number = 0;
  int count = 1;

  static DispatchRound first(std::span<const int> rank_rows, int most_rows) {
    return {rank_rows, 0, std::max(1, divide_up(std::reduce(rank_rows.begin(), rank_rows.end()), most_rows))};
  }
  int first_row(size_t rank) const { return rank_rows[rank] * number / count; }
  int rows(size_t rank) const { return rank_rows[rank] * (number + 1) / count - first_row(rank); }
};

// The replica in whose share `point`, from 0 to 1, falls.
inline size_t holder_at(double point, std::span<const float> shares) {
  size_t holder = 0;
  for (; holder + 1 < shares.size() && point >= shares[holder]; ++holder) point -= shares[holder];
  return holder;
}

}  // namespace ballast
