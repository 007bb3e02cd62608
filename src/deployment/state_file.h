#pragma once

#include "balancer/balancer.h"

// The placement and the loads, kept from one run of a server to the next.
namespace ballast {

// Does nothing if there is no such file. A pinned layout keeps its placement. Throws Error, naming the file.
void restore_state(const std::string& path, Balancer::Setup& setup);

std::string state_as_text(const BalancerStatus& status);

}  // namespace ballast
