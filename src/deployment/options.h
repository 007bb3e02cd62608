#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/rank_command.h"

namespace ballast {

// What the command line and the --config file say. An empty optional leaves the choice to the plan.
struct EngineOptions {
  std::string model;
  std::string device = "auto";
  std::string instruction_set;
  std::string quantization = "none";
  std::optional<int> threads;
  int ranks = 1;
  std::vector<HostRanks> hosts;  // whose ranks add up to `ranks`; or none, for this host without MPI
  std::string master_address;
  Timeouts timeouts;
  bool eplb = true;
  int redundant_experts = 0;
  std::string placement_file;
  std::string state_file;
  std::optional<int> max_model_len;
  int max_sequences = 256;
  std::optional<int> max_batched_tokens;
  std::optional<int> pages;
  double gpu_memory_utilization = 0.9;
  double max_step_ms = 250;
  bool prefix_cache = true;
  int speculative_tokens = 7;
  double work_report_seconds = 0.25;
};

}  // namespace ballast
