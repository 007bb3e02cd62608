#pragma once

#include <span>
#include <vector>

#include "base/ids.h"

namespace ballast {

// Room for this many consecutive tokens of a sequence, in the caches of all layers.
inline constexpr int kPageTokens = 64;
enum class PageId : int32_t {};

// How much one rank brings to a step.
struct StepSize {
  int rows = 0;
  int outputs = 0;
};

// How a back end is to draw one output row's token, if it can and the row needs nothing else.
struct Pick {
  bool is_wanted = false;
  float temperature = 0;
  int top_k = 0;
  float top_p = 1;
  float min_p = 0;
  double fraction = 0;  // the random number
};

// Stands for the token that the step before picks for this output. It is negative, and its own inverse.
constexpr Token awaited_token(int output) { return -1 - output; }

// The tokens that one rank runs in one step, a row each. It may have none and still serve its experts.
struct StepBatch {
  // Consecutive rows that continue one sequence.
  struct Run {
    int first_row = 0;
    int rows = 0;
    int first_position = 0;
    std::span<const PageId> pages;  // of the whole sequence, these rows included
  };
  struct PageCopy {
    PageId from;
    PageId to;
  };

  std::vector<Token> tokens;
  std::vector<Run> runs;
  std::vector<int> output_rows;       // those that need logits, ascending
  std::vector<Pick> picks;            // one for each of those, or none
  std::vector<PageCopy> page_copies;  // made in order, before anything else
  // [expert layer][expert][holder]: how an expert's tokens are split among its replicas
  std::span<const std::vector<std::vector<float>>> shares;
  std::vector<StepSize> rank_sizes;  // of every rank, this one included

  // The runs that are left when only the output rows are kept.
  void find_output_runs(std::vector<Run>& kept) const;
  StepSize size() const { return {static_cast<int>(tokens.size()), static_cast<int>(output_rows.size())}; }
};

}  // namespace ballast
