#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ballast {

// The known name that takes fewest edits to reach.
std::string nearest_name(std::string_view name, const std::vector<std::string>& known);

}  // namespace ballast
