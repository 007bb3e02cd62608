#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ballast {

// "; did you mean NAME?" for the known name that takes fewest edits to reach, or "" if none is near.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

}  // namespace ballast
