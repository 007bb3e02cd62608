#pragma once

#include "app/options.h"

namespace ballast {

// Serves a model, asks it a question, and rebalances while it answers. Throws Error if a token changes.
void demo(const ServeOptions& options);

}  // namespace ballast
