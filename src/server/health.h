#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cluster/generator.h"

namespace ballast {

// The body of /health.
nlohmann::json describe_health(const ClusterStatus& cluster);

}  // namespace ballast
