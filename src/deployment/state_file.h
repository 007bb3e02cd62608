#pragma once

#include <condition_variable>
#include <thread>

#include "balancer/balancer.h"

// The placement and the loads, kept from one run of a server to the next.
namespace ballast {

// Does nothing if there is no such file. A pinned layout keeps its placement. Throws Error, naming the file.
void restore_state(const std::string& path, Balancer::Setup& setup);

// Calls `save` after each nudge, once a minute, and at its end, on a thread of its own.
class Saver {
 public:
  using Save = std::function<void()>;

  // Saves once at first, and throws what that throws. Later failures are logged.
  void start(Save save);
  void nudge();
  void stop() { thread_ = {}; }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool nudged_ = false;
  std::jthread thread_;
};

std::string state_as_text(const BalancerStatus& status);

}  // namespace ballast
