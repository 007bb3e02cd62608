#include "checkpoint/quantization_config.h"

#include <algorithm>
#include <limits>

#include "base/weights.h"

namespace ballast {
namespace {

constexpr Config::Range kAnyCount{0, std::numeric_limits<int>::max()};

class Reader {
 public:
  QuantizationConfig read(const Config& section) {
    if (section.has("quantization")) {
      read_paddle(section);
    } else if (!section.has("quant_method")) {
      section.refuse("quant_method", "it must say how the weights are quantized");
      result_.supported = false;
    } else if (const std::string method = choose(section, "quant_method", {"fp8", "compressed-tensors"});
               method == "fp8") {
      read_fp8(section);
    } else if (method == "compressed-tensors") {
      read_compressed_tensors(section);
    }
    for (const char* key : {"kv_cache_quant_type", "kv_cache_scheme"}) {
      if (!section.has(key)) continue;
      result_.notes.push_back(fmt::format("{} is not applied: the KV cache is not quantized", key));
    }
    return result_;
  }

 private:
  std::string choose(const Config& section, std::string_view key,
                     std::initializer_list<std::string_view> known) {
    std::string chosen = section.choice(key, known);
    if (std::ranges::count(known, chosen) == 0) result_.supported = false;
    return chosen;
  }

  void require(bool holds, const Config& section, std::string_view key, std::string_view reason) {
    if (holds) return;
    section.refuse(key, reason);
    result_.supported = false;
  }

  void allow_blocks(const Config& section, std::string_view size_key) {
    require(!section.has(size_key) ||
                section.integers(size_key, kAnyCount) == std::vector{kScaleBlock, kScaleBlock},
            section, size_key, fmt::format("only [{0}, {0}] is supported", kScaleBlock));
    result_.forms.insert(ScaleForm::block);
  }

  void read_paddle(const Config& section) {
    if (choose(section, "quantization", {"block_wise_fp8", "mix_quant"}) == "mix_quant") {
      choose(section, "dense_quant_type", {"block_wise_fp8"});
      choose(section, "moe_quant_type", {"block_wise_fp8"});
    }
    allow_blocks(section, "weight_block_size");
  }

  void read_fp8(const Config& section) {
    choose(section, "fmt", {"e4m3"});
    if (section.has("weight_block_size")) {
      allow_blocks(section, "weight_block_size");
    } else {
      result_.forms.insert(ScaleForm::tensor);
    }
  }

  void read_compressed_tensors(const Config& section) {
    choose(section, "format", {"float-quantized", "naive-quantized", "dense"});
    choose(section.section("sparsity_config"), "format", {"dense"});
    require(!section.has("transform_config"), section, "transform_config",
            "rotated weights are not supported");

    const Config groups = section.section("config_groups");
    for (const std::string& group : groups.keys()) {
      const Config weights = groups.section(group).section("weights");
      if (weights.keys().empty()) continue;
      choose(weights, "type", {"float"});
      require(weights.integer("num_bits", kAnyCount, 8) == 8, weights, "num_bits", "only 8 is supported");
      require(weights.flag("symmetric", true), weights, "symmetric", "zero points are not supported");
      const std::string strategy = choose(weights, "strategy", {"tensor", "channel", "block"});
      if (strategy == "block") {
        allow_blocks(weights, "block_structure");
      } else {
        result_.forms.insert(strategy == "channel" ? ScaleForm::channel : ScaleForm::tensor);
      }
    }
  }

  QuantizationConfig result_;
};

}  // namespace

std::string_view format_name(ScaleForm form) {
  if (form == ScaleForm::block) return "FP8 block-wise";
  return form == ScaleForm::channel ? "FP8 per channel" : "FP8 per tensor";
}

QuantizationConfig read_quantization_config(const Config& config) {
  if (!config.has("quantization_config")) return {};
  return Reader().read(config.section("quantization_config"));
}

}  // namespace ballast
