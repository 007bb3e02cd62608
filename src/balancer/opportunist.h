#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <optional>

#include "placement/placement.h"

namespace ballast {

// The current placement, with as few moves as make it even for these loads.
Placement plan_moves(const Topology& topology, const Loads& loads, const Placement& current);
// The same, on a thread of its own.
std::future<Placement> plan_moves_meanwhile(const Topology& topology, const Loads& loads,
                                            const Placement& current);

// Decides when to rebalance unasked. It plans from one window of counts and judges that plan on the next,
// because any plan looks good on the noise that it was made from.
class Opportunist {
 public:
  struct Proposal {
    Placement placement;
    Loads loads;  // on which it was judged
  };

  using StartPlan = std::function<std::future<Placement>(const Topology&, const Loads&, const Placement&)>;

  Opportunist(Topology topology, int experts_per_token, StartPlan start_plan = plan_moves_meanwhile);

  // `counts` is [layer][expert]. Returns a placement when one has proved worth its moves.
  // Its caller also relays the tokens, so it never waits: a window stays open until the plan is there.
  std::optional<Proposal> observe(std::span<const uint64_t> counts, const Placement& current);

 private:
  std::optional<Placement> judge(const Placement& current, const Placement& candidate) const;

  Topology topology_;
  StartPlan start_plan_;
  double window_size_;  // in counts of one layer
  Loads window_;
  Placement base_;  // that the candidate was planned from
  std::future<Placement> candidate_;
};

}  // namespace ballast
