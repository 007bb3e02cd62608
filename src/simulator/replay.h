#pragma once

#include <string_view>

#include "placement/shares.h"

// What balancing would do for recorded loads, on a cluster of any size.
namespace ballast {

struct StepModel {
  double routed_tokens = 0;  // in one step of one layer: tokens times their experts
  double expert_bytes = 0;
  double read_bytes_per_second = 0;
  ExpertCost cost;
};

struct Outcome {
  std::string_view policy;
  int redundant = 0;
  double balancedness = 0;
  double moved_bytes = 0;   // in one replan
  double step_seconds = 0;  // of the experts in all layers, on the slowest rank of each
};

// Means over the windows, each of which is served by the plan made from the one before. A lone window is
// served by its own.
std::vector<Outcome> replay(std::span<const Loads> windows, const Cluster& cluster, const StepModel& model);

}  // namespace ballast
