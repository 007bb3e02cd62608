#pragma once

#include <CLI/CLI.hpp>
#include <optional>

#include "placement/cluster.h"

namespace ballast {

// What `plan` and `simulate` both take.
struct LoadsOptions {
  std::vector<std::string> files;
  std::optional<int> first_layer;
  int ranks = 0;
  int nodes = 1;
  int groups = 1;

  Cluster even_cluster(int slots) const;
};
void add_loads_flags(CLI::App& command, LoadsOptions& options);

void add_plan_command(CLI::App& program);

}  // namespace ballast
