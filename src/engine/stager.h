#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "engine/background_fill.h"
#include "engine/expert_store.h"

namespace ballast {

// Loads a transaction's experts beside the serving, at a limited rate and with a deadline.
class Stager {
 public:
  struct Options {
    std::vector<int> cores;    // for the reading thread
    Clock::duration deadline;  // for each read
  };

  Stager(const BackendSetup& parts, ExpertStore& experts, Options options)
      : parts_(parts), experts_(experts), options_(std::move(options)) {}

  void start(std::vector<LayerChange> changes);
  bool is_busy() const { return fill_ != nullptr; }

  void work_while_idle() { work(kPatience); }
  // Works for a tenth of the steps' time, and returns how long that was.
  Clock::duration work_after_step(Clock::duration step);

  std::optional<report::Staged> take_result() { return std::exchange(result_, {}); }

 private:
  static constexpr std::chrono::milliseconds kPatience{1};

  // Returns whether there was anything to do.
  bool work(Clock::duration patience);
  void give_up(std::string reason);

  const BackendSetup& parts_;
  ExpertStore& experts_;
  Options options_;
  std::unique_ptr<BackgroundFill> fill_;
  std::unique_ptr<BackgroundFill> abandoned_;  // whose last read may still hang
  Clock::duration allowance_{};                // negative when it has been overrun
  std::optional<report::Staged> result_;
};

}  // namespace ballast
