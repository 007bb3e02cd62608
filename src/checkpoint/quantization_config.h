#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/config.h"

namespace ballast {

// What shares one scale in an FP8 matrix: a square of kScaleBlock, an output, or all of it.
enum class ScaleForm { block, channel, tensor };

std::string_view format_name(ScaleForm form);

// What a config.json says about stored quantization. The tensors say which modules it applies to.
struct QuantizationConfig {
  std::set<ScaleForm> forms;  // empty if no weight may be FP8
  bool supported = true;      // if not, the tensors are in some other format, and not worth checking
  std::vector<std::string> notes;
};

// Refuses everything but FP8 E4M3 weights.
QuantizationConfig read_quantization_config(const Config& config);

}  // namespace ballast
