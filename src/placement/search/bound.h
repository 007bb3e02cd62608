#pragma once

#include <span>

#include "placement/search/layout.h"

namespace ballast::search {

// No board has a lower peak, even if its experts may go to any node.
float peak_bound(const Layout& layout, std::span<const float> loads);

}  // namespace ballast::search
