#pragma once

#include "checkpoint/config.h"

// The sizes that a config may ask for: far beyond any published model, and small enough that their products
// fit their types and a program is quick to build.
namespace ballast::limits {

inline constexpr Config::Range kVocabulary{1, 1 << 21};
inline constexpr Config::Range kContext{1, 1 << 24};  // float32 tells these positions apart
inline constexpr Config::Range kWidth{1, 1 << 18};
inline constexpr Config::Range kLayers{1, 512};
inline constexpr Config::Range kLayerIndex{0, kLayers.most};
inline constexpr Config::Range kHeads{1, 512};
inline constexpr Config::Range kHeadWidth{1, 1024};
inline constexpr Config::Range kExperts{1, 4096};
inline constexpr Config::Range kSharedExperts{0, 64};
inline constexpr int kExpertsInAllLayers = 1 << 17;

}  // namespace ballast::limits
