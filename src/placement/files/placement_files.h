#pragma once

#include <map>
#include <string>
#include <string_view>

#include "placement/placement.h"

// Placements as Ballast and other engines load them, each with its own numbering of the layers.
namespace ballast {

enum class PlacementFormat { ballast, sglang, trtllm, ascend, fastdeploy };

inline const std::map<std::string, PlacementFormat> kPlacementFormats{
    {"ballast", PlacementFormat::ballast},
    {"sglang", PlacementFormat::sglang},
    {"trtllm", PlacementFormat::trtllm},
    {"ascend", PlacementFormat::ascend},
    {"fastdeploy", PlacementFormat::fastdeploy}};

// FastDeploy's file also holds the `loads` that the placement was made from.
std::string write_placement(PlacementFormat format, const Placement& placement, const Topology& topology,
                            const Loads& loads);

// Reads any of the formats, for the topology's layers and ranks. Other engines' may have duplicates.
Placement read_placement(std::string_view text, const Topology& topology);

}  // namespace ballast
