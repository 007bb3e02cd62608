#include "app/rank_main.h"

#include "app/devices.h"
#include "base/host.h"
#include "cluster/shared_memory_exchange.h"
#include "engine/rank.h"

namespace ballast {
namespace {

// Longer than the gaps within and between steps, so that a thread sleeps only when its rank is idle or far
// ahead.
constexpr auto kSpin = std::chrono::milliseconds(2);

void run_rank(const RankAddress& address, RankLink& link) {
  const RankSetup setup = std::get<RankSetup>(link.receive(RankLink::kForever).value());
  const Model model = open_model(setup.model);
  const std::vector<int> cores = allowed_cores();
  const Clock::duration spin = setup.spin ? kSpin : Clock::duration::zero();
  ThreadTeam team({setup.threads, setup.cores, spin});
  SharedMemoryExchange exchange(address.shared_memory, address.rank, setup.capacity.ranks, {spin});
  const BackendSetup parts{model.program, *model.weights, setup.capacity,   setup.model.integers,
                           team,          exchange,       setup.dense_copy, address.shared_memory};
  const std::unique_ptr<Backend> backend = make_backend(setup.model, parts);
  Rank(setup, parts, *backend, link, cores).serve();
}

}  // namespace

void rank_main(const RankAddress& address) try {
  RankLink link(address);
  try {
    run_rank(address, link);
  } catch (const std::exception& error) {
    link.send(report::Failed{error.what()});
  }
  // Exiting now could reach the front end before the reason does.
  while (true) link.receive(RankLink::kForever);
} catch (const std::exception&) {
  return;  // the front end has closed the link
}

}  // namespace ballast
