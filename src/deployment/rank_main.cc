#include "deployment/rank_main.h"

#include <unistd.h>

#include "cluster/shared_memory_exchange.h"
#include "deployment/devices.h"
#include "deployment/seating.h"
#include "engine/rank.h"

namespace ballast {
namespace {

// Longer than the gaps within and between steps, so that a thread sleeps only when its rank is idle or far
// ahead.
constexpr auto kSpin = std::chrono::milliseconds(2);

void serve(const RankAddress& address, RankLink& link, Pulse& pulse, const RankSupplies& supplies) {
  const HostFacts host = facts_of_this_host(address.is_remote());
  link.send(report::Hello{host, getpid()});
  pulse.begin(Pulse::Activity::idle);
  const RankSetup setup = std::get<RankSetup>(link.receive(RankLink::kForever).value());
  const Seat& seat = setup.seat;
  settle_on(seat.cores);

  const Clock::duration spin = seat.spin ? kSpin : Clock::duration::zero();
  pulse.begin(Pulse::Activity::exchanging);
  const std::unique_ptr<Exchange> transport =
      supplies.make_exchange ? supplies.make_exchange()
                             : std::make_unique<SharedMemoryExchange>(
                                   address.shared_memory, address.rank, setup.capacity.ranks,
                                   SharedMemoryExchange::Patience{spin, address.timeouts.longest()});
  WatchedExchange exchange(*transport, pulse);
  pulse.begin(Pulse::Activity::working);

  if (hash_config(setup.model) != setup.config_hash)
    fail("its config.json is not the one first loaded: the checkpoint has changed, or differs between hosts");
  const Model model = supplies.open_model ? supplies.open_model(setup.model) : open_model(setup.model);
  // CUDA's and NCCL's threads would inherit this thread's one core.
  const bool pins = setup.model.device != ModelChoice::Device::cuda;
  ThreadTeam team({seat.threads, pins ? seat.pinned_cores() : std::vector<int>(), spin, &pulse});
  const BackendSetup parts{model.program, *model.weights, setup.capacity,  setup.model.integers,
                           team,          exchange,       seat.dense_copy, address.shared_memory,
                           seat.gpu};
  const std::unique_ptr<Backend> backend = make_backend(setup.model, parts);
  Rank(setup, parts, *backend, {link, exchange, {numbers_of(host.cores), address.timeouts.stall()}}).serve();
}

}  // namespace

void run_rank(const RankAddress& address, Pulse& pulse, const RankSupplies& supplies) try {
  RankLink link(address);
  try {
    serve(address, link, pulse, supplies);
  } catch (const std::exception& error) {
    link.send(report::Failed{error.what()});
  }
  // Exiting now could reach the front end before the reason does.
  while (true) link.receive(RankLink::kForever);
} catch (const std::exception&) {
  return;  // the front end has closed the link
}

void rank_thread(const RankAddress& address) {
  Pulse pulse;
  run_rank(address, pulse, {});
}

}  // namespace ballast
