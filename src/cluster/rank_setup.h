#pragma once

#include <string>
#include <vector>

#include "base/host.h"
#include "placement/placement.h"
#include "program/backend.h"

namespace ballast {

// What a host has to offer.
struct HostFacts {
  std::string name;
  std::vector<Core> cores;
  int usable_cores = 0;
  size_t available_memory = 0;
  std::vector<std::string> instruction_sets;  // best first
  std::vector<Gpu> gpus;
  std::string why_no_gpus;
};

// Which weights to load, and onto what.
struct ModelChoice {
  std::string path;  // a checkpoint's folder, or a bare config.json for random weights
  bool to_fp8 = false;
  IntegerWeights integers = IntegerWeights::none;
  enum class Device { cpu, cuda, reference } device = Device::cpu;
  std::string instruction_set;
};

struct SchedulingRules {
  int max_sequences = 1;
  double max_step_seconds = 0;  // while any rank decodes
  bool prefix_cache = false;
  int speculative_tokens = 0;  // the most for one sequence in one step
};

// One rank's part of its host.
struct Seat {
  size_t host = 0;
  int threads = 1;
  std::vector<Core> cores;  // that it keeps to, with its memory on their nodes; or none, to roam
  bool spin = false;        // whether waiting threads have cores of their own
  DenseCopy dense_copy;
  GpuSeat gpu;

  // One for each thread to stay on, or none.
  std::vector<int> pinned_cores() const {
    return std::ssize(cores) == threads ? numbers_of(cores) : std::vector<int>();
  }
};

// All that a rank needs to start.
struct RankSetup {
  ModelChoice model;
  uint64_t config_hash = 0;       // of the front end's config.json
  bool compares_experts = false;  // with other hosts, by a sample that counts as dense weights
  Capacity capacity;
  SchedulingRules rules;
  Placement placement;
  Seat seat;
  double work_report_seconds = 0.25;
};

}  // namespace ballast
