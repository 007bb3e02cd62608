#include "checkpoint/dialect.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <map>

namespace ballast {
namespace {

using Names = std::vector<std::string_view>;

// Published files, Paddle and transformers 5 each have their favourites.
const std::vector<Names> kConfigSynonyms{
    {"num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"},
    {"num_experts_per_tok", "moe_k"},
    {"num_nextn_predict_layers", "num_mtp_layers"},
    {"rope_scaling", "rope_parameters"},
    {"rope_type", "type"},
    {"quantization_config", "compression_config"},
};

// Applied in order, to a part of a name.
const std::vector<Dialect::Rename> kRenames{
    {"model.", "ernie."},
    {".mlp.gate.e_score_correction_bias", ".mlp.moe_statics.e_score_correction_bias"},
    {".gate.e_score_correction_bias", ".gate.moe_statics.e_score_correction_bias"},
    {".gate.weight", ".router.layer.weight"},
    {".gate.weight", ".router.weight"},
    {".mlp.", ".block_sparse_moe."},
    {".gate_proj.", ".w1."},
    {".down_proj.", ".w2."},
    {".up_proj.", ".w3."},
};

const std::vector<Dialect::Fusion> kFusions{
    {{".q_proj.", ".k_proj.", ".v_proj."}, ".qkv_proj."},
    {{".gate_proj.", ".up_proj."}, ".up_gate_proj."},  // the gate comes first, despite the name
    {{".kv_a_proj_latent.", ".kv_a_proj_key."}, ".kv_a_proj_with_mqa."},
};

// These take the place of ".experts.N" and all that follows it.
const std::vector<Dialect::Fusion> kStacks{
    {{".gate_proj.", ".up_proj."}, ".experts.gate_up_proj"},
    {{".down_proj."}, ".experts.down_proj"},
    {{".gate_proj.", ".up_proj."}, ".input_linear.weight"},
    {{".down_proj."}, ".output_linear.weight"},
};

// Paddle transposes every matrix but the embeddings, and labels the types that NumPy lacks as integers.
constexpr std::string_view kPaddleMark = ".up_gate_proj.";
constexpr std::string_view kNeverTransposed = ".embed_tokens.";
const std::map<std::string_view, Dtype> kPaddleLabels{{"U16", Dtype::bf16}, {"I8", Dtype::fp8}};
const std::map<std::string_view, Dtype> kLabels{
    {"F32", Dtype::f32}, {"F16", Dtype::f16}, {"BF16", Dtype::bf16}, {"F8_E4M3", Dtype::fp8}};

// Activations and the KV cache are never quantized here, so their scales go unused.
const Names kExtraEndings{
    ".input_scale", ".input_zero_point", "activation_scale", ".activation_zero_point", ".q_scale", ".k_scale",
    ".v_scale",     ".kv_scale",         ".prob_scale",      ".rotary_emb.inv_freq"};
constexpr std::string_view kMultiTokenPrediction = ".mtp_";

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  if (const size_t start = text.find(from); start != std::string::npos) text.replace(start, from.size(), to);
  return text;
}

// If one of `fusions` has `parameter` as a part, the address of what it is part of.
std::optional<Address> fuse(const std::vector<Dialect::Fusion>& fusions, const std::string& parameter,
                            const auto& name_whole) {
  for (const auto& fusion : fusions) {
    for (const std::string_view own : fusion.parts) {
      if (!contains(parameter, own)) continue;
      Address address{.tensor = name_whole(own, fusion.stored)};
      for (const std::string_view part : fusion.parts)
        address.parts.push_back(replaced(parameter, own, part));
      return address;
    }
  }
  return std::nullopt;
}

std::optional<Address> stack(const std::vector<Dialect::Fusion>& stacks, const std::string& parameter) {
  constexpr std::string_view kExperts = ".experts.";
  const size_t start = parameter.find(kExperts);
  if (start == std::string::npos) return std::nullopt;
  auto address = fuse(stacks, parameter, [&](std::string_view, std::string_view stored) {
    return parameter.substr(0, start).append(stored);
  });
  if (address) address->expert = std::stoi(parameter.substr(start + kExperts.size()));
  return address;
}

}  // namespace

Names spellings_of_config_key(std::string_view key) {
  Names spellings{key};
  for (const Names& synonyms : kConfigSynonyms) {
    if (std::ranges::count(synonyms, key) != 0)
      std::ranges::remove_copy(synonyms, back_inserter(spellings), key);
  }
  return spellings;
}

bool is_known_extra(std::string_view tensor) {
  return contains(tensor, kMultiTokenPrediction) ||
         std::ranges::any_of(kExtraEndings,
                             [&](std::string_view ending) { return tensor.ends_with(ending); });
}

Dialect::Dialect(const Names& tensors) {
  // One search of a long text is several times quicker than one of each of 100,000 names.
  const std::string all = fmt::to_string(fmt::join(tensors, " "));
  const auto occurs = [&](std::string_view part) {
    return memmem(all.data(), all.size(), part.data(), part.size()) != nullptr;
  };
  std::ranges::copy_if(kRenames, back_inserter(renames_), occurs, &Rename::stored);
  std::ranges::copy_if(kFusions, back_inserter(fusions_), occurs, &Fusion::stored);
  std::ranges::copy_if(kStacks, back_inserter(stacks_), occurs, &Fusion::stored);
  paddle_ = occurs(kPaddleMark);
  inverse_scales_ = occurs("_scale_inv");
}

std::string_view Dialect::name() const {
  if (paddle_) return "Paddle";
  return stacks_.empty() ? "Hugging Face" : "Hugging Face, stacked experts";
}

Address Dialect::locate(const std::string& parameter) const {
  auto fused = stack(stacks_, parameter);
  if (!fused) {
    fused = fuse(fusions_, parameter, [&](std::string_view own, std::string_view stored) {
      return replaced(parameter, own, stored);
    });
  }
  Address address = fused ? std::move(*fused) : Address{.tensor = parameter, .parts = {parameter}};
  for (const Rename& rename : renames_) {
    address.tensor = replaced(std::move(address.tensor), rename.usual, rename.stored);
  }
  address.transposed = paddle_ && !contains(parameter, kNeverTransposed);
  return address;
}

std::string Dialect::quantized_name(const std::string& weight) const {
  return paddle_ ? replaced(weight, ".weight", ".quant_weight") : weight;
}

// Both are multipliers, despite the "_inv".
std::vector<std::string> Dialect::scale_names(const std::string& weight) const {
  std::vector names{weight + "_scale", weight + "_scale_inv"};
  if (inverse_scales_) std::ranges::reverse(names);
  return names;
}

std::optional<Dtype> Dialect::dtype(std::string_view label) const {
  if (kLabels.contains(label)) return kLabels.at(label);
  if (paddle_ && kPaddleLabels.contains(label)) return kPaddleLabels.at(label);
  return std::nullopt;
}

}  // namespace ballast
