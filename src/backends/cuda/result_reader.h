#pragma once

#include "backends/cuda/device/device.h"
#include "backends/cuda/memory_map.h"

namespace ballast::cuda {

// Brings one step's results to the host, while the stream may go on with the next.
class ResultReader {
 public:
  // `logits` is pinned memory, which readers can share: a step that fetches logits is read before the next.
  ResultReader(const MemoryMap& map, const Stream& stream, int outputs, Rows<float> logits);

  void enqueue(const StepBatch& batch);
  StepResults read(ExpertCounts& counts) const;

 private:
  const MemoryMap& map_;
  const Stream& stream_;
  Rows<float> logits_;
  Memory counts_;
  Memory tokens_;
  std::vector<float*> logit_rows_;
  Stream::Mark end_;
};

}  // namespace ballast::cuda
