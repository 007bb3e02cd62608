#include "placement/files/placement_files.h"

#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "placement/files/ballast_json.h"
#include "placement/files/fastdeploy_tables.h"

namespace ballast {
namespace {

using nlohmann::json;

SlotRow slot_row(const LayerPlacement& layer) {
  SlotRow row;
  for (const auto& held : layer) {
    if (held.size() != layer[0].size()) {
      fail("that format needs the same number of slots on every rank, and these have {} and {}",
           layer[0].size(), held.size());
    }
    for (const ExpertId expert : held) row.push_back(static_cast<int>(expert));
  }
  return row;
}

// With rows for the dense layers too, which are never used but must be valid.
std::vector<SlotRow> rows_of_all_layers(const Placement& placement, const Topology& topology) {
  SlotRow in_order = slot_row(placement[0]);
  for (int slot = 0; slot < std::ssize(in_order); ++slot) in_order[slot] = slot % topology.experts;
  std::vector<SlotRow> rows(index(topology.layers.back()) + 1, in_order);
  for (size_t layer = 0; layer < placement.size(); ++layer)
    rows[index(topology.layers[layer])] = slot_row(placement[layer]);
  return rows;
}

std::string trtllm_yaml(const Placement& placement, const Topology& topology) {
  std::string text = fmt::format("num_slots: {}\nlayer_updates_per_iter: 0\ninitial_global_assignments:\n",
                                 slot_row(placement[0]).size());
  for (size_t layer = 0; layer < placement.size(); ++layer) {
    text += fmt::format("  {}: {}\n", index(topology.layers[layer]), slot_row(placement[layer]));
  }
  return text;
}

json ascend_json(const Placement& placement) {
  json layers;
  for (const LayerPlacement& layer : placement) {
    slot_row(layer);
    json devices;
    for (const auto& held : layer)
      devices.push_back({{"device_id", devices.size()}, {"device_expert", held}});
    layers.push_back({{"layer_id", layers.size()}, {"device_count", layer.size()}, {"device_list", devices}});
  }
  return {{"moe_layer_count", placement.size()}, {"layer_list", layers}};
}

json fastdeploy_json(const Placement& placement, const Topology& topology, const Loads& loads) {
  const std::vector<SlotRow> rows = rows_of_all_layers(placement, topology);
  std::vector tokens(rows.size(), std::vector<uint64_t>(topology.experts));
  for (size_t layer = 0; layer < loads.size(); ++layer) {
    std::ranges::transform(loads[layer], tokens[index(topology.layers[layer])].begin(),
                           [](double load) { return std::llround(std::min(load, 1e18)); });
  }
  return fastdeploy_tables(rows, tokens);
}

SlotRow read_row(const json& list) {
  const auto is_id = [](const json& value) {
    return value.is_number_integer() && value >= -1 && value <= INT32_MAX;
  };
  if (!list.is_array() || !std::ranges::all_of(list, is_id))
    fail("a layer's slots must be a list of experts' numbers");
  return list;
}

// By the model's own layer numbers.
std::map<size_t, SlotRow> read_slot_rows(const json& document, const Topology& topology) {
  std::map<size_t, SlotRow> rows;
  for (const char* key : {"physical_to_logical_map", "ep_rank_to_expert_id_list"}) {
    if (!document.contains(key)) continue;
    for (const json& row : document[key]) rows.emplace(rows.size(), read_row(row));
    if (const size_t wanted = index(topology.layers.back()) + 1; rows.size() != wanted) {
      fail("it has {} layers, dense ones included, and the loads have {}: see --first-layer", rows.size(),
           wanted);
    }
    return rows;
  }
  if (!document.contains("layer_list")) fail("it is not a placement in any known format");
  const json& layers = document["layer_list"];
  if (layers.size() != topology.layers.size())
    fail("it has {} layers, and the loads have {}", layers.size(), topology.layers.size());
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    const json& devices = layers.at(layer).at("device_list");
    if (std::ssize(devices) != topology.ranks)
      fail("it has {} ranks, not {}", devices.size(), topology.ranks);
    for (const json& device : devices) {
      std::ranges::copy(read_row(device.at("device_expert")),
                        std::back_inserter(rows[index(topology.layers[layer])]));
    }
  }
  return rows;
}

}  // namespace

std::string write_placement(PlacementFormat format, const Placement& placement, const Topology& topology,
                            const Loads& loads) {
  if (format == PlacementFormat::trtllm) return trtllm_yaml(placement, topology);
  const json document = format == PlacementFormat::ballast  ? placement_to_json(placement, topology)
                        : format == PlacementFormat::ascend ? ascend_json(placement)
                        : format == PlacementFormat::sglang
                            ? json{{"physical_to_logical_map", rows_of_all_layers(placement, topology)}}
                            : fastdeploy_json(placement, topology, loads);
  return document.dump() + "\n";
}

Placement read_placement(std::string_view text, const Topology& topology) {
  std::map<size_t, SlotRow> rows;
  if (constexpr const char* kYamlKey = "initial_global_assignments";
      text.find(kYamlKey) != std::string_view::npos) {
    rows = YAML::Load(std::string(text))[kYamlKey].as<decltype(rows)>();
    if (rows.size() != topology.layers.size())
      fail("it has {} layers, and the loads have {}", rows.size(), topology.layers.size());
  } else if (const json document = json::parse(text); document.contains("format")) {
    return placement_from_text(text, topology);
  } else {
    rows = read_slot_rows(document, topology);
  }

  Placement placement;
  for (const LayerId layer : topology.layers) {
    if (!rows.contains(index(layer))) fail("it lacks layer {}", index(layer));
    const SlotRow& row = rows[index(layer)];
    if (row.size() % topology.ranks != 0)
      fail("layer {} has {} slots, which do not divide among {} ranks", index(layer), row.size(),
           topology.ranks);
    LayerPlacement& ranks = placement.emplace_back(topology.ranks);
    for (size_t slot = 0; slot < row.size(); ++slot)
      ranks[slot / (row.size() / topology.ranks)].push_back(static_cast<ExpertId>(row[slot]));
  }
  return placement;
}

}  // namespace ballast
