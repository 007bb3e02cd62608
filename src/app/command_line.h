#pragma once

#include <CLI/CLI.hpp>

namespace ballast {

// Parses the arguments after the program's name, with those of a --config file before the command's own.
// An unknown command, flag or key is an Error that suggests the nearest known one.
void parse_command_line(CLI::App& program, std::vector<std::string> arguments);

}  // namespace ballast
