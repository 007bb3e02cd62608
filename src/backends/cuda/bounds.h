#pragma once

#include <vector>

namespace ballast::cuda {

// What the launches of a step are sized for, before or after KeepOutputs.
struct Bounds {
  std::vector<int> rank_rows;
  int rows = 0;  // of this rank
  int tasks = 0;
  bool is_padded = false;  // the real counts may be lower, and the host may not look at any
};

}  // namespace ballast::cuda
