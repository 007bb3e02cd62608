#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <vector>

namespace ballast {

// The expert in each slot of a layer, rank after rank, or -1.
using SlotRow = std::vector<int>;

// Both have a row for every layer, dense ones too. `tokens` has a count for each expert.
nlohmann::json fastdeploy_tables(const std::vector<SlotRow>& rows,
                                 const std::vector<std::vector<uint64_t>>& tokens);

}  // namespace ballast
