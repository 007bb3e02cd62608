#include "backends/cuda/expert_tables.h"

#include <algorithm>

#include "base/error.h"
#include "program/dispatch.h"

namespace ballast::cuda {

ExpertTables::ExpertTables(const BackendSetup& setup, const MemoryMap& map, const Stream& stream)
    : weights_(setup.weights),
      map_(map),
      stream_(stream),
      tokens_(setup.capacity.ranks == 1 ? map.narrow_of(setup.program.expert_shape().columns) : map.gathered),
      matrices_(setup.capacity.slots),
      layers_(setup.program.expert_layers.size()) {
  for (int slot = setup.capacity.slots; slot > 0;) free_.push_back(static_cast<SlotId>(--slot));
}

SlotId ExpertTables::acquire(const Expert& expert) {
  if (free_.empty()) fail("all {} expert slots are in use", matrices_.size());
  const SlotId slot = free_.back();
  free_.pop_back();
  ExpertMatrices& matrices = matrices_[index(slot)];
  std::byte* place = map_.slots + index(slot) * map_.slot_bytes;
  for (size_t part = 0; part < expert.size(); ++part)
    place += (matrices[part] = describe(expert[part], weights_, place)).bytes();

  using enum ExpertPart;
  const std::array products{
      Product{.main = matrices[index(up)],
              .gate = matrices[index(gate)],
              .inputs = tokens_,
              .narrow_outputs = map_.expert_hidden},
      Product{.main = matrices[index(down)], .inputs = map_.expert_hidden, .narrow_outputs = map_.computed}};
  for (size_t half = 0; half < products.size(); ++half)
    stream_.copy(map_.expert_products[half] + index(slot), &products[half], sizeof(Product));
  return slot;
}

void ExpertTables::place(ExpertLayerId id, ExpertHomes homes) {
  const size_t experts = homes.slots.size();
  stream_.copy(map_.slot_table + index(id) * experts, homes.slots.data(), experts * sizeof(SlotId));
  const bool has_replicas =
      std::ranges::any_of(homes.ranks, [](const auto& ranks) { return ranks.size() > 1; });
  layers_[index(id)] = {std::move(homes.ranks), has_replicas};
  write_lots(index(id));
}

void ExpertTables::follow(std::span<const Shares> shares) {
  for (size_t number = 0; number < shares.size(); ++number) {
    Layer& layer = layers_[number];
    if (!layer.has_replicas || layer.shares == shares[number]) continue;
    layer.shares = shares[number];
    write_lots(number);
  }
}

void ExpertTables::write_lots(size_t number) const {
  const Layer& layer = layers_[number];
  std::vector<int16_t> lots;
  for (size_t expert = 0; expert < layer.holders.size(); ++expert) {
    const std::vector<RankId>& holders = layer.holders[expert];
    for (int lot = 0; lot < Address::kLots; ++lot) {
      const size_t holder =
          layer.shares.empty() ? 0 : holder_at((lot + 0.5) / Address::kLots, layer.shares[expert]);
      lots.push_back(static_cast<int16_t>(holders[holder]));
    }
  }
  stream_.copy(map_.lots + number * lots.size(), lots.data(), lots.size() * sizeof(int16_t));
}

}  // namespace ballast::cuda
