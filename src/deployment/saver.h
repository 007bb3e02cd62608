#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace ballast {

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

}  // namespace ballast
