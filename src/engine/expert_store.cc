#include "engine/expert_store.h"

#include <algorithm>

namespace ballast {

ExpertStore::ExpertStore(const Program& program, Backend& backend, RankId rank)
    : program_(program),
      backend_(backend),
      rank_(rank),
      held_(program.expert_layers.size()),
      arriving_(held_.size()) {}

std::vector<Fill> ExpertStore::prepare(std::vector<LayerChange> changes) {
  changes_ = std::move(changes);
  std::vector<Fill> fills;
  for (const auto& [layer, placement] : changes_) {
    for (const ExpertId id : placement[index(rank_)]) {
      if (held_[index(layer)].contains(id)) continue;
      const Expert& expert = program_.expert_layers[index(layer)].experts[index(id)];
      const SlotId slot = backend_.acquire(expert);
      arriving_[index(layer)][id] = slot;
      for (const ExpertPart part : {ExpertPart::gate, ExpertPart::up, ExpertPart::down}) {
        fills.push_back({&expert[index(part)], backend_.sink(slot, part)});
      }
    }
  }
  return fills;
}

void ExpertStore::commit() {
  const size_t experts = program_.experts_per_layer();
  for (const auto& [layer, placement] : changes_) {
    Slots& held = held_[index(layer)];
    held.merge(arriving_[index(layer)]);
    ExpertHomes homes{holders(placement, experts), std::vector<SlotId>(experts)};
    std::erase_if(held, [&](const auto& entry) {
      const auto [expert, slot] = entry;
      homes.slots[index(expert)] = slot;
      const bool leaves = !std::ranges::binary_search(placement[index(rank_)], expert);
      if (leaves) backend_.release(slot);
      return leaves;
    });
    backend_.place(layer, std::move(homes));
  }
  changes_.clear();
}

void ExpertStore::abort() {
  for (Slots& slots : arriving_) {
    for (const auto& [expert, slot] : slots) backend_.release(slot);
    slots.clear();
  }
  changes_.clear();
}

void load_model(const BackendSetup& parts, Backend& backend, ExpertStore& experts, const Placement& placement,
                const std::function<void(double)>& progress) {
  std::vector<Fill> fills;
  for (const MatrixRef& matrix : parts.program.matrices)
    fills.push_back({&matrix, backend.sink(static_cast<MatrixId>(fills.size())), parts.dense_copy.part,
                     parts.dense_copy.parts});
  std::vector<LayerChange> layers;
  for (const LayerPlacement& layer : placement)
    layers.push_back({static_cast<ExpertLayerId>(layers.size()), layer});
  std::ranges::move(experts.prepare(std::move(layers)), std::back_inserter(fills));
  fill_now(fills, parts.weights, parts.team, progress);
  experts.commit();
}

}  // namespace ballast
