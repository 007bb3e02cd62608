#pragma once

#include <CLI/CLI.hpp>

namespace ballast {

// Flags of vLLM and FastDeploy that set nothing here. Each is accepted where it asks for what is done anyway,
// and otherwise refused.
void add_foreign_flags(CLI::App& command);

// Says in one line which of those that were given have no counterpart.
void log_needless_flags(const CLI::App& command);

}  // namespace ballast
