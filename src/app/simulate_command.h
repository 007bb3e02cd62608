#pragma once

#include <CLI/CLI.hpp>

namespace ballast {

void add_simulate_command(CLI::App& program);

}  // namespace ballast
