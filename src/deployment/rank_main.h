#pragma once

#include <functional>
#include <memory>

#include "base/pulse.h"
#include "cluster/rank_link.h"
#include "models/model.h"

namespace ballast {

// What a rank is made from, where the defaults do not serve.
struct RankSupplies {
  // By default the ranks meet in shared memory.
  std::function<std::unique_ptr<Exchange>()> make_exchange;
  // By default it is the one that the setup names.
  std::function<Model(const ModelChoice&)> open_model;
};

// The whole life of a rank.
void run_rank(const RankAddress& address, Pulse& pulse, const RankSupplies& supplies);

// The same, with the defaults, for a thread of the front end.
void rank_thread(const RankAddress& address);

}  // namespace ballast
