#pragma once

#include <span>
#include <string>

#include "base/descriptor.h"
#include "cluster/rank_link.h"

namespace ballast {

// This program, started again as a rank. It is killed when this object or the thread that made it ends.
class RankProcess {
 public:
  // The first argument of such a process.
  static constexpr std::string_view kCommand = "rank";

  // In the new process: reads the arguments after kCommand.
  static RankAddress enter(std::span<char* const> arguments);

  // `socket` is a descriptor of the front end's socket file.
  RankProcess(RankId rank, int socket, int shared_memory);
  RankProcess(const RankProcess&) = delete;
  ~RankProcess();

  // Becomes readable when the process has ended.
  int lifeline() const { return lifeline_.get(); }
  void kill() const;
  // Waits for the end, and says what it was.
  std::string reap();

 private:
  int pid_ = 0;
  Descriptor lifeline_;
};

}  // namespace ballast
