#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace ballast {

// Parses a JSON file and hands it to `use`. Any Error names the file.
void with_json_file(const std::string& path, const std::function<void(const nlohmann::json&)>& use);

}  // namespace ballast
