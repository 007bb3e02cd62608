#pragma once

#include <deque>
#include <mutex>

#include "backends/cuda/device/device.h"
#include "base/weights.h"

namespace ballast::cuda {

// Packs tiles into pinned memory and copies them to the device, on streams that no step waits for.
class Uploader {
 public:
  Uploader(int gpu, int threads);

  // From up to `threads` threads at once. It returns before the copy has been made.
  void upload(const Tile& tile, const Matrix& matrix);
  void finish();

 private:
  struct Lane {
    Stream stream;
    Memory pinned;
    size_t bytes = 0;
  };

  std::mutex mutex_;
  std::deque<Lane> idle_;  // the longest unused first
};

}  // namespace ballast::cuda
