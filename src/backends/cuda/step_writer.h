#pragma once

#include <array>

#include "backends/cuda/device/device.h"
#include "program/backend.h"

namespace ballast::cuda {

// What a step's block of memory begins with.
struct StepHead {
  std::array<StepView, 2> views;  // before and after KeepOutputs
  const Pick* picks;
};

// Describes a step to the kernels, in one copy from pinned memory.
class StepWriter {
 public:
  static size_t most_bytes(const Program& program, const Capacity& capacity);

  StepWriter(const Program& program, const Stream& stream, std::byte* on_device, size_t bytes);

  // The result lasts until the next call, which must wait until the stream has run the copy.
  const StepHead& write(const StepBatch& batch);
  // Of a step in which each of this many rows may be a run of its own.
  int most_tasks(int rows) const;

 private:
  // Returns where it will lie on the device.
  template <class T>
  const T* append(std::span<const T> items);
  StepView write_view(const StepBatch& batch, std::span<const StepBatch::Run> runs,
                      std::span<const int> sources);

  int group_;
  const Stream& stream_;
  std::byte* on_device_;
  size_t capacity_;
  Memory pinned_;
  size_t used_ = 0;
  std::vector<RowInfo> rows_;
  std::vector<AttentionTask> tasks_;
  std::vector<StepBatch::Run> kept_runs_;
  std::vector<Pick> no_picks_;
};

}  // namespace ballast::cuda
