#pragma once

#include <sstream>
#include <stdexcept>

#include "placement/cluster.h"
#include "placement/placement.h"

// What the planner asks of its arguments.
namespace ballast {

inline constexpr int kMostLayerSlots = 32768;

// The planner builds without any other library, so it cannot use fail().
[[noreturn]] void refuse(const auto&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

void check_loads(const Loads& loads);
void check_cluster(const Cluster& cluster, int experts);
void check_current(const Placement& current, const Cluster& cluster, const Loads& loads);

}  // namespace ballast
