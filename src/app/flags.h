#pragma once

#include <CLI/CLI.hpp>

#include "app/options.h"

// The flags that several commands share. Help shows the options' present values as the defaults.
namespace ballast {

void add_engine_flags(CLI::App& command, EngineOptions& options);
void add_server_flags(CLI::App& command, ServeOptions& options);

// Parses the arguments after the program's name, with those of a --config file before the command's own.
// An unknown command, flag or key is an Error that suggests the nearest known one.
void parse_command_line(CLI::App& program, std::vector<std::string> arguments);

}  // namespace ballast
