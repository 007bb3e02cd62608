#pragma once

#include <filesystem>

#include "balancer/balancer.h"
#include "deployment/options.h"
#include "deployment/seating.h"
#include "models/model.h"

namespace ballast {

// The most that the fullest rank takes, in bytes.
struct RankMemory {
  size_t dense = 0;
  size_t experts = 0;
  size_t replicas = 0;
  size_t staging = 0;
  size_t activations = 0;
  size_t exchange = 0;
  size_t kv = 0;

  size_t without_kv() const { return dense + experts + replicas + staging + activations + exchange; }
};

// Every size and limit of a deployment, worked out before anything is loaded.
struct Plan {
  RankSetup setup;  // of every rank, but for its seat
  std::vector<Host> hosts;
  std::vector<Seat> seats;
  ExpertLayout experts;
  int max_model_len = 0;
  Footprint footprint;
  RankMemory memory;

  // What the ranks together save by sharing dense weights.
  size_t saved_bytes() const;
  size_t bytes_on(const Host& host) const {
    return (memory.without_kv() + memory.kv) * host.ranks - saved_bytes();
  }
  bool fits(const Host& host) const { return bytes_on(host) <= host.facts.available_memory; }
};

std::vector<Host> this_host(const EngineOptions& options);

// Gives the ranks as many slots as this placement needs.
void start_from(Placement placement, ExpertLayout& layout);

// Plans one model for whichever hosts there are.
class DeploymentPlanner {
 public:
  DeploymentPlanner(EngineOptions options, const std::filesystem::path& model_path);
  DeploymentPlanner(EngineOptions options, ModelChoice choice, Model model);

  const Model& model() const { return model_; }
  // For all ranks, with the --placement file if there is one.
  ExpertLayout first_layout() const;

  // For all hosts. The plan may not fit.
  Plan plan_first(std::vector<Host> hosts, const ExpertLayout& layout);
  // For as many of these as can hold the model, with the instruction set and the length of the first plan.
  // Throws Error, with the numbers, if none can.
  Plan plan_again(std::vector<Host> hosts) const;

 private:
  ExpertLayout even_layout(int ranks) const;
  Plan make_plan(std::vector<Host> hosts, const ExpertLayout& layout) const;

  EngineOptions options_;
  ModelChoice choice_;
  Model model_;
  uint64_t config_hash_ = 0;
  ExpertLayout full_layout_;
};

// Throws Error, with the numbers, unless the plan fits its hosts.
void check_fits(const Plan& plan);

}  // namespace ballast
