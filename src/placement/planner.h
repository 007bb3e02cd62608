#pragma once

#include "placement/placement.h"

namespace ballast {

// Replicates the hottest experts and packs them greedily, never twice on one rank. A layer that this would
// not improve stays as it is.
Placement plan_placement(const Topology& topology, const Loads& loads, const Placement& current);

}  // namespace ballast
