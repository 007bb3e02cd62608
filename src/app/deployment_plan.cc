#include "app/deployment_plan.h"

#include <algorithm>
#include <map>

#include "app/devices.h"
#include "app/user_files.h"
#include "base/error.h"
#include "base/host.h"
#include "base/numbers.h"
#include "cluster/shared_memory_exchange.h"
#include "placement/checks.h"
#include "placement/files/ballast_json.h"

namespace ballast {
namespace {

// Enough tokens for each expert's arithmetic to outweigh reading it; more only spill from the caches.
int default_batch_rows(const Program& program) {
  constexpr int kRowsPerExpert = 64;
  const int sparsity =
      program.expert_layers.empty() ? 1 : program.experts_per_layer() / program.experts_per_token;
  return std::clamp(kRowsPerExpert * sparsity, 512, 2048);
}

void place_experts(const EngineOptions& options, const Program& program, Plan& plan) {
  std::vector<LayerId> layers;
  for (const ExpertLayer& layer : program.expert_layers) layers.push_back(layer.layer);
  Topology& topology = plan.topology;
  topology =
      make_topology(std::move(layers), program.experts_per_layer(), options.ranks, options.redundant_experts);
  Placement& placement = plan.setup.placement;
  placement = initial_placement(topology);

  if (!options.placement_file.empty()) {
    if (placement.empty()) fail("--placement: this model has no experts to place");
    with_file(options.placement_file,
              [&](std::string_view text) { placement = placement_from_text(text, topology); });
    // Nothing is allocated yet, so the ranks get as many slots as the file needs.
    for (const LayerPlacement& layer : placement) {
      int copies = 0;
      for (const auto& held : layer) {
        topology.rank_slots = std::max<int>(topology.rank_slots, held.size());
        copies += static_cast<int>(held.size());
      }
      topology.copies = std::max(topology.copies, copies);
    }
    plan.pinned = true;
  }
  if (!placement.empty()) check_cluster(Cluster::even(topology.ranks, topology.copies), topology.experts);
  plan.spare_slots = options.eplb && options.ranks > 1 ? topology.rank_slots : 0;
}

RankMemory memory_without_kv(const Plan& plan) {
  const Topology& topology = plan.topology;
  RankMemory memory{.dense = plan.footprint.dense, .activations = plan.footprint.activations};
  const int share = divide_up(topology.experts, topology.ranks);
  for (const size_t expert : plan.footprint.experts) {
    memory.experts += expert * share;
    memory.replicas += expert * (topology.rank_slots - share);
    memory.staging = std::max(memory.staging, expert * plan.spare_slots);
  }
  if (topology.ranks > 1)
    memory.exchange = plan.footprint.exchange + SharedMemoryExchange::bytes(topology.ranks) / topology.ranks;
  return memory;
}

// Ranks share the dense weights with those on the same NUMA node, so that none reads them from afar.
std::vector<DenseCopy> share_dense_weights(const Plan& plan) {
  std::vector<DenseCopy> copies(plan.topology.ranks);
  if (plan.footprint.shareable == 0) return copies;
  std::map<int, std::vector<int>> ranks_by_node;
  for (int rank = 0; rank < plan.topology.ranks; ++rank) {
    const std::vector<int> cores = cores_of(plan, static_cast<RankId>(rank));
    ranks_by_node[cores.empty() ? 0 : numa_node(cores.front())].push_back(rank);
  }
  size_t offset = SharedMemoryExchange::bytes(plan.topology.ranks);
  for (const auto& [node, ranks] : ranks_by_node) {
    offset = round_up(offset, Region::kHugePage);
    const int parts = static_cast<int>(ranks.size());
    for (int part = 0; part < parts; ++part) copies[ranks[part]] = {offset, part, parts};
    offset += plan.footprint.shareable;
  }
  return copies;
}

// The pool is half of what the host has left, unless the user asks for a length that needs more.
void size_kv_pool(const EngineOptions& options, const Program& program, Plan& plan) {
  const int length = options.max_model_len.value_or(program.context_length);
  if (length > program.context_length) {
    fail("--max-model-len {} is beyond the model's context of {} tokens", length, program.context_length);
  }
  const int64_t sequence_pages = divide_up<int64_t>(length, kPageTokens);
  const size_t per_rank = (plan.available + plan.saved_bytes()) / options.ranks;
  const auto affordable = static_cast<int64_t>((per_rank - std::min(per_rank, plan.memory.without_kv())) / 2 /
                                               plan.footprint.page);
  const int64_t least = options.max_model_len ? sequence_pages : 1;
  const int64_t wanted = std::min<int64_t>(sequence_pages * options.max_sequences, 1 << 24);
  const int pages = options.pages.value_or(std::max(least, std::min(affordable, wanted)));
  if (pages < least) {
    fail("--max-model-len {} needs {} pages of {} tokens, but --num-gpu-blocks-override is {}", length, least,
         kPageTokens, pages);
  }
  plan.setup.capacity.pages = pages;
  plan.memory.kv = pages * plan.footprint.page;
  plan.max_model_len = static_cast<int>(std::min<int64_t>(length, int64_t{pages} * kPageTokens));
}

}  // namespace

size_t Plan::saved_bytes() const {
  return footprint.shareable *
         std::ranges::count_if(dense_copies, [](const DenseCopy& copy) { return copy.part != 0; });
}

Plan make_plan(const EngineOptions& options, const ModelChoice& choice, const Model& model) {
  const Program& program = model.program;
  Plan plan{.available = available_memory()};
  place_experts(options, program, plan);

  constexpr int kGuessRows = 64;
  const int rows =
      options.max_batched_tokens.value_or(std::max(default_batch_rows(program), options.max_sequences));
  const int sequences = std::min(options.max_sequences, rows);
  RankSetup& setup = plan.setup;
  setup.model = choice;
  setup.capacity = {
      .rows = rows,
      .outputs = std::min(rows, sequences + kGuessRows),
      .slots = static_cast<int>(plan.topology.layers.size()) * plan.topology.rank_slots + plan.spare_slots,
      .ranks = options.ranks};
  setup.rules = {sequences, options.max_step_ms / 1000, options.prefix_cache, options.speculative_tokens};
  setup.threads = options.threads.value_or(std::max(1, usable_core_count() / options.ranks));
  setup.spin = setup.threads * options.ranks <= usable_core_count();

  plan.footprint = footprint(choice, model, setup.capacity);
  plan.memory = memory_without_kv(plan);
  plan.dense_copies = share_dense_weights(plan);
  size_kv_pool(options, program, plan);
  return plan;
}

void check_fits(const Plan& plan) {
  // ZeroMQ aborts when it cannot open one.
  if (const size_t needed = 64 + 3 * plan.topology.ranks, allowed = raise_descriptor_limit();
      needed > allowed) {
    fail("{} rank(s) need {} open files, and the limit (ulimit -n) is {}", plan.topology.ranks, needed,
         allowed);
  }
  if (plan.host_bytes() <= plan.available) return;
  const RankMemory& memory = plan.memory;
  fail(
      "this needs {} of memory and {} is available: {} of dense weights, and on each of {} rank(s) {} of "
      "experts, "
      "{} of staging, {} of activations and {} of KV pages",
      format_bytes(plan.host_bytes()), format_bytes(plan.available),
      format_bytes(memory.dense * plan.topology.ranks - plan.saved_bytes()), plan.topology.ranks,
      format_bytes(memory.experts + memory.replicas), format_bytes(memory.staging),
      format_bytes(memory.activations + memory.exchange), format_bytes(memory.kv));
}

std::vector<int> cores_of(const Plan& plan, RankId rank) {
  const std::vector<int> cores = allowed_cores();
  const size_t threads = plan.setup.threads;
  if (threads * plan.topology.ranks != cores.size()) return {};
  const auto own = std::span(cores).subspan(index(rank) * threads, threads);
  return {own.begin(), own.end()};
}

}  // namespace ballast
