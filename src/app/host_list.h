#pragma once

#include <string_view>

#include "cluster/rank_command.h"

namespace ballast {

// Reads `a,b:2` or the lines of a hostfile, such as `b slots=2`. A host named again gains ranks.
// Without any count in the text, `ranks` are shared out if they are given. Throws Error.
std::vector<HostRanks> read_hosts(std::string_view text, std::optional<int> ranks);

}  // namespace ballast
