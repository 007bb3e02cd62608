#pragma once

#include <CLI/CLI.hpp>

#include "app/options.h"

namespace ballast {

// The flags of `serve`, some of which mean something only together.
class ServerFlags {
 public:
  void add_to(CLI::App& command);
  // After parsing. Throws Error if they disagree.
  ServeOptions options() const;

 private:
  std::optional<int> count_ranks(std::span<const int> ports) const;

  const CLI::App* command_ = nullptr;
  ServeOptions options_;
  int port_ = 8000;
  std::optional<int> metrics_port_;
  std::optional<int> servers_;
  std::string ports_;
  std::string metrics_ports_;
  std::string hosts_;
  std::string hostfile_;
  double rank_timeout_ = seconds(Timeouts().silence);
};

}  // namespace ballast
