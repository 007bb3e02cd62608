#include "deployment/seating.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <map>

#include "backends/cpu/kernels/processor.h"
#include "backends/cuda/cuda_backend.h"
#include "base/error.h"
#include "base/numbers.h"

namespace ballast {

HostFacts facts_of_this_host(bool with_gpus) {
  HostFacts facts{host_name(), allowed_cores(), usable_core_count(), available_memory(),
                  cpu::instruction_sets()};
  try {
    if (with_gpus) facts.gpus = cuda::list_gpus();
  } catch (const Error& error) {
    facts.why_no_gpus = error.what();
  }
  return facts;
}

void count_gpu_memory(Host& host, double utilization) {
  const std::vector<Gpu>& gpus = host.facts.gpus;
  if (gpus.empty()) fail("--device cuda on {}: {}", host.name, host.facts.why_no_gpus);
  const int used = std::min<int>(host.ranks, gpus.size());
  const size_t smallest = std::ranges::min(std::span(gpus).first(used), {}, &Gpu::memory).memory;
  host.facts.available_memory = static_cast<size_t>(utilization * static_cast<double>(smallest)) /
                                divide_up(host.ranks, used) * host.ranks;
}

std::vector<Seat> seat_ranks(const Host& host, std::optional<int> threads) {
  const HostFacts& facts = host.facts;
  const int each = threads.value_or(std::max(1, facts.usable_cores / host.ranks));
  std::vector<Seat> seats(host.ranks, {.threads = each, .spin = each * host.ranks <= facts.usable_cores});

  std::map<int, std::vector<Core>> nodes;
  for (const Core& core : facts.cores) nodes[core.node].push_back(core);
  const int node_count = static_cast<int>(nodes.size());
  for (int rank = 0; rank < host.ranks; ++rank) {
    seats[rank].gpu.number = rank % std::max<int>(1, facts.gpus.size());
    if (int64_t{each} * host.ranks == std::ssize(facts.cores)) {
      const auto own = std::span(facts.cores).subspan(size_t(rank) * each, each);
      seats[rank].cores.assign(own.begin(), own.end());
    } else if (node_count > 1 && host.ranks % node_count == 0) {
      const std::vector<Core>& node = std::next(nodes.begin(), rank * node_count / host.ranks)->second;
      if (each * host.ranks / node_count < std::ssize(node)) seats[rank].cores = node;
    }
  }
  return seats;
}

std::string common_instruction_set(std::span<const Host> hosts, const std::string& wanted) {
  const auto find_lacking = [&](const std::string& name) {
    return std::ranges::find_if(hosts, [&](const Host& host) {
      return std::ranges::none_of(host.facts.instruction_sets,
                                  [&](const std::string& own) { return boost::iequals(own, name); });
    });
  };
  for (const std::string& name : hosts.front().facts.instruction_sets) {
    if ((wanted.empty() || boost::iequals(name, wanted)) && find_lacking(name) == hosts.end()) return name;
  }
  const Host& host = *find_lacking(wanted.empty() ? hosts.front().facts.instruction_sets.back() : wanted);
  fail("the processor of {} has no instruction set {:?}; it has {}", host.name, wanted,
       fmt::join(host.facts.instruction_sets, ", "));
}

}  // namespace ballast
