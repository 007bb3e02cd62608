#pragma once

#include <nlohmann/json_fwd.hpp>

#include "placement/placement.h"

// Placements and loads as users store and post them. The readers throw Error, naming the place.
namespace ballast {

nlohmann::json placement_to_json(const Placement& placement, const Topology& topology);
Placement placement_from_json(const nlohmann::json& document, const Topology& topology);

nlohmann::json loads_to_json(const std::vector<std::vector<uint64_t>>& counts, const Topology& topology);
// Takes that document, or a bare [layer][expert] list. Several windows are summed.
Loads loads_from_json(const nlohmann::json& document);

}  // namespace ballast
