#pragma once

#include <string>
#include <vector>

namespace ballast {

// The settings in a YAML file, as the flags that mean the same: "--name=value".
std::vector<std::string> flags_from_config(const std::string& path);

}  // namespace ballast
