#pragma once

#include <string>
#include <vector>

#include "placement/placement.h"
#include "program/backend.h"

namespace ballast {

// Which weights to load, and onto what.
struct ModelChoice {
  std::string path;  // a checkpoint's folder, or a bare config.json for random weights
  bool to_fp8 = false;
  IntegerWeights integers = IntegerWeights::none;
  bool on_reference = false;
  std::string instruction_set;
};

struct SchedulingRules {
  int max_sequences = 1;
  double max_step_seconds = 0;  // while any rank decodes
  bool prefix_cache = false;
  int speculative_tokens = 0;  // the most for one sequence in one step
};

// All that a rank needs to start.
struct RankSetup {
  ModelChoice model;
  Capacity capacity;
  SchedulingRules rules;
  Placement placement;
  Loads drawn_routes;  // for benchmarks; usually empty
  double work_report_seconds = 0.25;
  int threads = 1;
  std::vector<int> cores;  // one for each thread, or empty
  DenseCopy dense_copy;
  bool spin = false;  // whether waiting threads have cores of their own
};

}  // namespace ballast
