#pragma once

#include "app/options.h"
#include "cluster/rank_setup.h"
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
  RankSetup setup;  // of every rank, but for its cores and its dense copy
  Topology topology;
  bool pinned = false;
  int spare_slots = 0;
  int max_model_len = 0;
  Footprint footprint;
  RankMemory memory;
  std::vector<DenseCopy> dense_copies;  // of each rank
  size_t available = 0;                 // on this host

  // What the ranks together save by sharing dense weights.
  size_t saved_bytes() const;
  size_t host_bytes() const { return (memory.without_kv() + memory.kv) * topology.ranks - saved_bytes(); }
};

Plan make_plan(const EngineOptions& options, const ModelChoice& choice, const Model& model);

// Throws Error, with the numbers, unless the plan fits this host.
void check_fits(const Plan& plan);

// Pinning pays only when the ranks have the machine to themselves.
std::vector<int> cores_of(const Plan& plan, RankId rank);

}  // namespace ballast
