#pragma once

#include <CLI/CLI.hpp>

#include "app/options.h"

// The flags that several commands share. Help shows the options' present values as the defaults.
namespace ballast {

void add_engine_flags(CLI::App& command, EngineOptions& options, FastDeployOptions* fastdeploy = nullptr);

}  // namespace ballast
