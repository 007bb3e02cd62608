#pragma once

#include <atomic>
#include <cstdint>

namespace ballast {

// How a rank's main thread is getting on. Only that thread writes it.
class alignas(64) Pulse {
 public:
  enum class Activity : uint8_t { working, exchanging, idle };
  struct Reading {
    uint64_t progress = 0;
    Activity activity = Activity::working;
  };

  void advance() { progress_.store(progress_.load(kRelaxed) + 1, kRelaxed); }
  void begin(Activity activity) {
    activity_.store(activity, kRelaxed);
    advance();
  }
  Reading read() const { return {progress_.load(kRelaxed), activity_.load(kRelaxed)}; }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  std::atomic<uint64_t> progress_{0};
  std::atomic<Activity> activity_{Activity::working};
};

}  // namespace ballast
