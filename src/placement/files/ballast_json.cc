#include "placement/files/ballast_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr std::string_view kPlacementFormat = "ballast-placement";
constexpr std::string_view kLoadsFormat = "ballast-loads";
constexpr int kVersion = 1;

std::string layer_key(LayerId layer) { return std::to_string(index(layer)); }

std::vector<ExpertId> read_rank(const json& list, const Topology& topology, const std::string& where) {
  if (!list.is_array()) fail("{} is not a list of experts", where);
  std::vector<ExpertId> experts;
  for (const json& expert : list) {
    if (!expert.is_number_integer() || expert < 0 || expert >= topology.experts) {
      fail("{} has {}, but the experts are 0 to {}", where,
           expert.is_number() ? expert.dump() : fmt::format("a JSON {}", expert.type_name()),
           topology.experts - 1);
    }
    experts.push_back(static_cast<ExpertId>(expert.get<int>()));
  }
  std::ranges::sort(experts);
  if (const auto twice = std::ranges::adjacent_find(experts); twice != experts.end()) {
    fail("{} has expert {} twice", where, index(*twice));
  }
  if (std::ssize(experts) > topology.rank_slots) {
    fail("{} has {} experts, but a rank has {} slots for each layer", where, experts.size(),
         topology.rank_slots);
  }
  return experts;
}

LayerPlacement read_layer(const json& ranks, const Topology& topology, const std::string& key) {
  if (!ranks.is_array() || std::ssize(ranks) != topology.ranks) {
    fail("layer {} of the placement needs a list of experts for each of {} ranks", key, topology.ranks);
  }
  LayerPlacement layer;
  for (const json& rank : ranks) {
    layer.push_back(
        read_rank(rank, topology, fmt::format("layer {}, rank {} of the placement", key, layer.size())));
  }
  const auto held = holders(layer, topology.experts);
  for (size_t expert = 0; expert < held.size(); ++expert) {
    if (held[expert].empty()) fail("layer {} of the placement has expert {} on no rank", key, expert);
  }
  return layer;
}

}  // namespace

void check_header(const json& document, std::string_view format) {
  if (!document.is_object() || !document.contains("format") || document["format"] != format) {
    fail(R"(expected an object with "format": "{}")", format);
  }
  if (!document.contains("version") || document["version"] != kVersion) {
    fail(R"(this release reads "version": {} of {})", kVersion, format);
  }
}

json placement_to_json(const Placement& placement, const Topology& topology) {
  json layers = json::object();
  for (size_t layer = 0; layer < placement.size(); ++layer)
    layers[layer_key(topology.layers[layer])] = placement[layer];
  return {{"format", kPlacementFormat}, {"version", kVersion}, {"layers", std::move(layers)}};
}

Placement placement_from_json(const json& document, const Topology& topology) {
  check_header(document, kPlacementFormat);
  if (!document.contains("layers") || !document["layers"].is_object()) {
    fail(R"(the placement needs "layers": an object keyed by layer number)");
  }
  const json& layers = document["layers"];
  for (const auto& [key, ranks] : layers.items()) {
    if (std::ranges::count(topology.layers, key, layer_key) == 0) {
      fail("the placement has layer {:.20?}, but the model has no experts there", key);
    }
  }
  Placement placement;
  for (const LayerId layer : topology.layers) {
    const std::string key = layer_key(layer);
    if (!layers.contains(key)) fail("the placement lacks layer {}", key);
    placement.push_back(read_layer(layers[key], topology, key));
  }
  return placement;
}

Placement placement_from_text(std::string_view text, Topology topology) {
  topology.rank_slots = topology.experts;
  return placement_from_json(json::parse(text), topology);
}

json loads_to_json(const std::vector<std::vector<uint64_t>>& counts, const Topology& topology) {
  return {{"format", kLoadsFormat},
          {"version", kVersion},
          {"layers", topology.layers},
          {"loads", json::array({counts})}};
}

void check_loads_header(const json& document) { check_header(document, kLoadsFormat); }

}  // namespace ballast
