#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "placement/placement.h"

// Placements and loads as users store and post them. The readers throw Error, naming the place.
namespace ballast {

void check_header(const nlohmann::json& document, std::string_view format);

nlohmann::json placement_to_json(const Placement& placement, const Topology& topology);
Placement placement_from_json(const nlohmann::json& document, const Topology& topology);
// A file, in which a rank may hold any number of experts.
Placement placement_from_text(std::string_view text, Topology topology);

nlohmann::json loads_to_json(const std::vector<std::vector<uint64_t>>& counts, const Topology& topology);
void check_loads_header(const nlohmann::json& document);

}  // namespace ballast
