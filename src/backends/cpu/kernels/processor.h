#pragma once

#include <string>
#include <vector>

#include "backends/cpu/kernels/packed_matrix.h"
#include "base/region.h"
#include "base/thread_team.h"

// What this processor offers the kernels.
namespace ballast::cpu {

// Those that the kernels were compiled for and that can run here, best first.
std::vector<std::string> instruction_sets();

// Call it before any weights are packed. Takes one of the above, or "" for the best, and returns its name.
std::string use_instruction_set(const std::string& name);

// Operations a second, when the team issues nothing but the multiply instruction that serves `format`.
double measure_peak(ThreadTeam& team, Format format);

// Bytes a second, when the team does nothing but read `memory`.
double measure_bandwidth(ThreadTeam& team, const Region& memory);

}  // namespace ballast::cpu
