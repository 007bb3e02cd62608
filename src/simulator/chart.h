#pragma once

#include <string>

#include "simulator/replay.h"

namespace ballast {

// An SVG of step time and of bytes moved against redundant slots, with a line for each policy.
std::string draw_chart(std::span<const Outcome> outcomes);

}  // namespace ballast
