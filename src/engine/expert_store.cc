#include "engine/expert_store.h"

#include <algorithm>

#include "base/hash.h"

namespace ballast {

ExpertStore::ExpertStore(const Program& program, Backend& backend, RankId rank)
    : program_(program), backend_(backend), rank_(rank), held_(program.expert_layers.size()) {}

std::vector<Fill> ExpertStore::prepare(std::vector<LayerChange> changes) {
  changes_ = std::move(changes);
  std::vector<Fill> fills;
  for (const auto& [layer, placement] : changes_) {
    for (const ExpertId id : placement[index(rank_)]) {
      if (held_[index(layer)].contains(id)) continue;
      const Expert& expert = program_.expert_layers[index(layer)].experts[index(id)];
      const SlotId slot = backend_.acquire(expert);
      Digest& digest = arriving_.emplace_back(layer, id, slot).digest;
      for (const ExpertPart part : {ExpertPart::gate, ExpertPart::up, ExpertPart::down}) {
        fills.push_back({&expert[index(part)], backend_.sink(slot, part), &digest});
      }
    }
  }
  return fills;
}

report::Staged ExpertStore::staged() const {
  report::Staged staged;
  for (const Arrival& arrival : arriving_) {
    staged.experts.push_back({arrival.layer, arrival.expert, arrival.digest.hash});
    staged.bytes += arrival.digest.bytes;
  }
  return staged;
}

void ExpertStore::commit() {
  for (const Arrival& arrival : arriving_) held_[index(arrival.layer)][arrival.expert] = arrival.slot;
  arriving_.clear();
  const size_t experts = program_.experts_per_layer();
  for (const auto& [layer, placement] : changes_) {
    Slots& held = held_[index(layer)];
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
  for (const Arrival& arrival : arriving_) backend_.release(arrival.slot);
  arriving_.clear();
  changes_.clear();
}

uint64_t hash_expert_samples(const BackendSetup& parts) {
  Digest digest;
  std::vector<Fill> samples;
  for (const ExpertLayer& layer : parts.program.expert_layers) {
    for (const Expert& expert : layer.experts) {
      const MatrixRef& matrix = expert[samples.size() % expert.size()];
      samples.push_back({&matrix, [](const Tile&) {}, &digest, 0, parts.weights.tile_count(matrix)});
    }
  }
  fill_now(samples, parts.weights, parts.team, [](double) {});
  return digest.hash;
}

report::Ready load_model(const BackendSetup& parts, Backend& backend, ExpertStore& experts,
                         const Placement& placement, const std::function<void(double)>& progress) {
  Digest dense;
  for (const VectorRef& vector : parts.program.vectors) {
    if (parts.dense_copy.part != 0) break;
    const std::vector<float> values = parts.weights.read(vector);
    dense.hash += hash_bytes(std::as_bytes(std::span(values)), hash_text(vector.name));
  }
  std::vector<Fill> fills;
  for (const MatrixRef& matrix : parts.program.matrices)
    fills.push_back({&matrix, backend.sink(static_cast<MatrixId>(fills.size())), &dense,
                     parts.dense_copy.part, parts.dense_copy.parts});
  std::vector<LayerChange> layers;
  for (const LayerPlacement& layer : placement)
    layers.push_back({static_cast<ExpertLayerId>(layers.size()), layer});
  std::ranges::move(experts.prepare(std::move(layers)), std::back_inserter(fills));
  fill_now(fills, parts.weights, parts.team, progress);
  report::Ready ready{dense.hash, experts.staged().experts};
  experts.commit();
  return ready;
}

}  // namespace ballast
