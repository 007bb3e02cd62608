#include "program/step.h"

namespace ballast {

void StepBatch::find_output_runs(std::vector<Run>& kept) const {
  kept.clear();
  auto whole = runs.begin();
  for (int row = 0; row < std::ssize(output_rows); ++row) {
    const int source = output_rows[row];
    while (source >= whole->first_row + whole->rows) ++whole;
    if (source != whole->first_row && row != 0 && source == output_rows[row - 1] + 1) {
      ++kept.back().rows;
    } else {
      kept.push_back({row, 1, whole->first_position + source - whole->first_row, whole->pages});
    }
  }
}

}  // namespace ballast
