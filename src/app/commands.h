#pragma once

#include <string>
#include <vector>

namespace ballast {

// Takes the arguments after the program's name, and returns the exit status.
int run_command(std::vector<std::string> arguments);

}  // namespace ballast
