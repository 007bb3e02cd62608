#include "deployment/saver.h"

#include "base/log.h"

namespace ballast {

void Saver::start(Save save) {
  save();
  thread_ = std::jthread([this, save = std::move(save)](const std::stop_token& stop) {
    for (bool last = false; !last;) {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, std::chrono::minutes(1), [&] { return nudged_; });
      nudged_ = false;
      lock.unlock();
      last = stop.stop_requested();
      try {
        save();
      } catch (const std::exception& error) {
        log_error("{}", error.what());
      }
    }
  });
}

void Saver::nudge() {
  const std::scoped_lock lock(mutex_);
  nudged_ = true;
  changed_.notify_all();
}

}  // namespace ballast
