#pragma once

#include <deque>
#include <map>

#include "cluster/messages.h"
#include "engine/fill.h"

namespace ballast {

// Which slot holds each of this rank's experts. Changes are prepared beside what is in use, and take effect
// all at once.
class ExpertStore {
 public:
  ExpertStore(const Program& program, Backend& backend, RankId rank);

  // Takes slots for the experts that are new here. They must be filled before commit().
  std::vector<Fill> prepare(std::vector<LayerChange> changes);
  void commit();
  void abort();
  const std::vector<LayerChange>& changes() const { return changes_; }
  // Once the fills are done.
  report::Staged staged() const;

 private:
  using Slots = std::map<ExpertId, SlotId>;
  struct Arrival {
    ExpertLayerId layer;
    ExpertId expert;
    SlotId slot;
    Digest digest;
  };

  const Program& program_;
  Backend& backend_;
  RankId rank_;
  std::vector<Slots> held_;  // by expert layer
  std::deque<Arrival> arriving_;
  std::vector<LayerChange> changes_;
};

// Of the first tile of every expert, with which hosts compare the experts that they do not share.
uint64_t hash_expert_samples(const BackendSetup& parts);

// Fills a new back end with the dense weights and with its rank's experts.
report::Ready load_model(const BackendSetup& parts, Backend& backend, ExpertStore& experts,
                         const Placement& placement, const std::function<void(double)>& progress);

}  // namespace ballast
