#pragma once

#include "backends/cuda/device/device.h"
#include "backends/cuda/memory_map.h"

namespace ballast::cuda {

// The experts' slots, and the tables by which the kernels find them and their replicas.
class ExpertTables {
 public:
  using Shares = std::vector<std::vector<float>>;  // [expert][holder]

  ExpertTables(const BackendSetup& setup, const MemoryMap& map, const Stream& stream);

  SlotId acquire(const Expert& expert);
  const Matrix& matrix(SlotId slot, ExpertPart part) const { return matrices_[index(slot)][index(part)]; }
  void release(SlotId slot) { free_.push_back(slot); }
  void place(ExpertLayerId layer, ExpertHomes homes);
  // Rewrites the lots of the layers whose shares have changed.
  void follow(std::span<const Shares> shares);

 private:
  struct Layer {
    std::vector<std::vector<RankId>> holders;
    bool has_replicas = false;
    Shares shares;  // that the lots on the device are for
  };

  void write_lots(size_t layer) const;

  const WeightSource& weights_;
  const MemoryMap& map_;
  const Stream& stream_;
  Rows<Bf16> tokens_;
  std::vector<SlotId> free_;
  std::vector<ExpertMatrices> matrices_;  // by slot
  std::vector<Layer> layers_;
};

}  // namespace ballast::cuda
