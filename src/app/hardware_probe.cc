#include "app/hardware_probe.h"

#include <algorithm>
#include <cstring>
#include <future>

#include "backends/cpu/kernels/processor.h"
#include "base/host.h"

namespace ballast {

Limits higher(const Limits& first, const Limits& second) {
  return {std::max(first.bf16, second.bf16), std::max(first.int8, second.int8),
          std::max(first.bandwidth, second.bandwidth)};
}

HardwareProbe::HardwareProbe(const Plan& plan)
    : team_{plan.seats.front().threads * plan.setup.capacity.ranks, {}, std::chrono::milliseconds(2)},
      // Far more than the threads' caches hold.
      memory_(std::min(size_t{128 << 20} * std::clamp(team_.threads, 4, 32), available_memory() / 2),
              Region::Pages::huge) {
  for (const Seat& seat : plan.seats) std::ranges::copy(seat.pinned_cores(), std::back_inserter(team_.cores));
  std::memset(memory_.data(), 1, memory_.size());
}

Limits HardwareProbe::measure() const {
  const auto best_of_three = [this] {
    ThreadTeam team(team_);
    Limits best;
    for (int attempt = 0; attempt < 3; ++attempt) {
      best =
          higher(best, {cpu::measure_peak(team, cpu::Format::bf16),
                        cpu::measure_peak(team, cpu::Format::int8), cpu::measure_bandwidth(team, memory_)});
    }
    return best;
  };
  // On a thread of its own, which the team may pin.
  return std::async(std::launch::async, best_of_three).get();
}

}  // namespace ballast
