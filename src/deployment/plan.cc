#include "deployment/plan.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/numbers.h"
#include "base/user_files.h"
#include "cluster/shared_memory_exchange.h"
#include "deployment/devices.h"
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

RankMemory memory_without_kv(const Plan& plan) {
  const Topology& topology = plan.experts.topology;
  RankMemory memory{.dense = plan.footprint.dense, .activations = plan.footprint.activations};
  const int share = divide_up(topology.experts, topology.ranks);
  for (const size_t expert : plan.footprint.experts) {
    memory.experts += expert * share;
    memory.replicas += expert * (topology.rank_slots - share);
    memory.staging = std::max(memory.staging, expert * plan.experts.spare_slots);
  }
  if (topology.ranks > 1)
    memory.exchange = plan.footprint.exchange + SharedMemoryExchange::bytes(topology.ranks) / topology.ranks;
  return memory;
}

// Ranks share the dense weights with those on the same NUMA node, so that none reads them from afar.
void share_dense_weights(Plan& plan) {
  if (plan.footprint.shareable == 0) return;
  std::map<int, std::vector<Seat*>> by_node;
  for (Seat& seat : plan.seats) by_node[seat.cores.empty() ? 0 : seat.cores.front().node].push_back(&seat);
  size_t offset = SharedMemoryExchange::bytes(plan.setup.capacity.ranks);
  for (const auto& [node, seats] : by_node) {
    offset = round_up(offset, Region::kHugePage);
    const int parts = static_cast<int>(seats.size());
    for (int part = 0; part < parts; ++part) seats[part]->dense_copy = {offset, part, parts};
    offset += plan.footprint.shareable;
  }
}

// The pool is half of what the fullest host has left, or all that is left of a GPU's share, unless the user
// asks for a length that needs more.
void size_kv_pool(const EngineOptions& options, const Program& program, Plan& plan) {
  const int length = options.max_model_len.value_or(program.context_length);
  if (length > program.context_length) {
    fail("--max-model-len {} is beyond the model's context of {} tokens", length, program.context_length);
  }
  const int64_t sequence_pages = divide_up<int64_t>(length, kPageTokens);
  size_t per_rank = SIZE_MAX;
  for (const Host& host : plan.hosts)
    per_rank = std::min(per_rank, (host.facts.available_memory + plan.saved_bytes()) / host.ranks);
  const auto affordable = static_cast<int64_t>((per_rank - std::min(per_rank, plan.memory.without_kv())) /
                                               (options.device == "cuda" ? 1 : 2) / plan.footprint.page);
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

std::string describe_shortage(const Plan& plan, const Host& host) {
  const RankMemory& memory = plan.memory;
  return fmt::format(
      "this needs {} of {}memory and {} is available on {}: {} of dense weights, and on each of {} rank(s) "
      "{} of experts, {} of staging, {} of activations and {} of KV pages",
      format_bytes(plan.bytes_on(host)), plan.setup.model.device == ModelChoice::Device::cuda ? "GPU " : "",
      format_bytes(host.facts.available_memory), host.name,
      format_bytes(memory.dense * host.ranks - plan.saved_bytes()), host.ranks,
      format_bytes(memory.experts + memory.replicas), format_bytes(memory.staging),
      format_bytes(memory.activations + memory.exchange), format_bytes(memory.kv));
}

}  // namespace

size_t Plan::saved_bytes() const {
  return footprint.shareable *
         std::ranges::count_if(seats, [](const Seat& seat) { return seat.dense_copy.part != 0; });
}

std::vector<Host> this_host(const EngineOptions& options) {
  return {{{host_name(), options.ranks}, facts_of_this_host(options.device == "cuda")}};
}

void start_from(Placement placement, ExpertLayout& layout) {
  Topology& topology = layout.topology;
  for (const LayerPlacement& layer : placement) {
    for (const auto& held : layer) topology.rank_slots = std::max<int>(topology.rank_slots, held.size());
    topology.copies = std::max(topology.copies, count_copies(layer));
  }
  if (layout.spare_slots != 0) layout.spare_slots = topology.rank_slots;
  layout.placement = std::move(placement);
}

DeploymentPlanner::DeploymentPlanner(EngineOptions options, const std::filesystem::path& model_path)
    : options_(std::move(options)),
      choice_(choose_model(options_, std::filesystem::absolute(model_path))),
      model_(open_model(choice_)),
      config_hash_(hash_config(choice_)) {}

DeploymentPlanner::DeploymentPlanner(EngineOptions options, ModelChoice choice, Model model)
    : options_(std::move(options)), choice_(std::move(choice)), model_(std::move(model)) {}

ExpertLayout DeploymentPlanner::even_layout(int ranks) const {
  std::vector<LayerId> layers;
  for (const ExpertLayer& layer : model_.program.expert_layers) layers.push_back(layer.layer);
  const Topology topology =
      make_topology(std::move(layers), model_.program.experts_per_layer(), ranks, options_.redundant_experts);
  return {topology, initial_placement(topology), false, options_.eplb && ranks > 1 ? topology.rank_slots : 0};
}

ExpertLayout DeploymentPlanner::first_layout() const {
  ExpertLayout layout = even_layout(options_.ranks);
  const Topology& topology = layout.topology;
  if (!options_.placement_file.empty()) {
    if (layout.placement.empty()) fail("--placement: this model has no experts to place");
    with_file(options_.placement_file,
              [&](std::string_view text) { start_from(placement_from_text(text, topology), layout); });
    layout.pinned = true;
  }
  if (!layout.placement.empty())
    check_cluster(Cluster::even(topology.ranks, topology.copies), topology.experts);
  return layout;
}

Plan DeploymentPlanner::plan_first(std::vector<Host> hosts, const ExpertLayout& layout) {
  choice_.instruction_set = common_instruction_set(hosts, options_.instruction_set);
  full_layout_ = layout;
  Plan plan = make_plan(std::move(hosts), layout);
  options_.max_model_len = plan.max_model_len;
  return plan;
}

Plan DeploymentPlanner::plan_again(std::vector<Host> hosts) const {
  std::erase_if(hosts, [&](const Host& host) {
    return std::ranges::count(host.facts.instruction_sets, choice_.instruction_set) == 0 ||
           (choice_.device == ModelChoice::Device::cuda && host.facts.gpus.empty());
  });
  std::string shortage;
  while (!hosts.empty()) {
    int ranks = 0;
    for (const Host& host : hosts) ranks += host.ranks;
    Plan plan = make_plan(hosts, ranks == options_.ranks ? full_layout_ : even_layout(ranks));
    const auto small = std::ranges::find_if(hosts, [&](const Host& host) { return !plan.fits(host); });
    if (small == hosts.end()) return plan;
    if (shortage.empty()) shortage = describe_shortage(plan, *small);
    hosts.erase(small);
  }
  throw Error(shortage.empty() ? "none has " + device_name(choice_) : shortage);
}

Plan DeploymentPlanner::make_plan(std::vector<Host> hosts, const ExpertLayout& layout) const {
  const Program& program = model_.program;
  Plan plan{.hosts = std::move(hosts), .experts = layout};
  for (size_t number = 0; number < plan.hosts.size(); ++number) {
    for (const Seat& seat : seat_ranks(plan.hosts[number], options_.threads))
      plan.seats.emplace_back(seat).host = number;
  }

  if (choice_.device == ModelChoice::Device::cuda) {
    for (Host& host : plan.hosts) count_gpu_memory(host, options_.gpu_memory_utilization);
    const bool any_shared = std::ranges::any_of(
        plan.hosts, [](const Host& host) { return host.ranks > std::ssize(host.facts.gpus); });
    for (Seat& seat : plan.seats) seat.gpu.is_shared = any_shared;
  }

  constexpr int kGuessRows = 64;
  const int rows =
      options_.max_batched_tokens.value_or(std::max(default_batch_rows(program), options_.max_sequences));
  const int sequences = std::min(options_.max_sequences, rows);
  const Topology& topology = layout.topology;
  plan.setup = {
      .model = choice_,
      .config_hash = config_hash_,
      .compares_experts = options_.hosts.size() > 1,
      .capacity = {.rows = rows,
                   .outputs = std::min(rows, sequences + kGuessRows),
                   .slots =
                       static_cast<int>(topology.layers.size()) * topology.rank_slots + layout.spare_slots,
                   .ranks = topology.ranks},
      .rules = {sequences, options_.max_step_ms / 1000, options_.prefix_cache, options_.speculative_tokens},
      .placement = layout.placement,
      .work_report_seconds = options_.work_report_seconds};

  plan.footprint = footprint(choice_, model_, plan.setup.capacity);
  plan.memory = memory_without_kv(plan);
  if (options_.hosts.empty()) share_dense_weights(plan);
  size_kv_pool(options_, program, plan);
  return plan;
}

void check_fits(const Plan& plan) {
  for (const Host& host : plan.hosts) {
    if (!plan.fits(host)) throw Error(describe_shortage(plan, host));
  }
}

}  // namespace ballast
