#include "models/model.h"

#include <cmath>

#include "checkpoint/scratch_folder.h"
#include "checkpoint/whole_matrix.h"

namespace ballast {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

// Enough keys for any family. Later keys win.
std::string config_of(const std::string& family, const std::string& keys) {
  return fmt::format(
      R"({{"model_type":"{}","vocab_size":300,"hidden_size":256,"intermediate_size":192,"num_hidden_layers":2,
          "num_attention_heads":4,"num_experts":8,"num_experts_per_tok":3,"moe_intermediate_size":64,
          "first_k_dense_replace":1,"kv_lora_rank":32,"qk_nope_head_dim":16,"qk_rope_head_dim":8,"v_head_dim":16{}{}}})",
      family, keys.empty() ? "" : ",", keys);
}

Inspection inspect(const std::string& family, const std::string& keys = "",
                   Quantization quantization = Quantization::as_stored) {
  const ScratchFolder folder;
  return inspect_model(folder.write("config.json", config_of(family, keys)), quantization);
}

struct Refusal {
  std::string family;
  std::string keys;
  std::string message;
};

void expect_refused(const std::vector<Refusal>& refusals, bool shapes_known) {
  for (const auto& [family, keys, message] : refusals) {
    const Inspection inspection = inspect(family, keys);
    EXPECT_THAT(inspection.faults, ElementsAre(HasSubstr("config.json: " + message)));
    EXPECT_EQ(inspection.model.weights != nullptr, shapes_known) << keys;
  }
}

TEST(Model, RefusesOptionsThatItDoesNotImplement) {
  expect_refused(
      {{"llama", R"("hidden_act":"gelu")", R"(hidden_act is "gelu")"},
       {"llama", R"("rope_scaling":{"type":"dynamic","factor":2})", R"(rope_scaling.type is "dynamic")"},
       {"llama", R"("rope_parameters":{"rope_type":"longrope"})",
        R"(rope_parameters.rope_type is "longrope")"},
       {"llama", R"("rope_parameters":{"full_attention":{"rope_theta":5}})",
        "rope_parameters.full_attention is"},
       {"llama", R"("partial_rotary_factor":0.5)", "partial_rotary_factor is 0.5"},
       {"llama", R"("quantization_config":{"quant_method":"gptq"})", "quantization_config.quant_method"},
       {"mixtral", R"("sliding_window":4096)", "sliding_window is 4096"},
       {"qwen3_moe", R"("use_sliding_window":true)", "use_sliding_window is true"},
       {"qwen3", R"("layer_types":["full_attention","linear_attention"])", "layer_types is"},
       {"deepseek_v2", R"("norm_topk_prob":true)", "norm_topk_prob is true"},
       {"deepseek_v2", R"("topk_method":"noaux_tc")", "topk_method is"},
       {"deepseek_v3", R"("scoring_func":"softmax")", "scoring_func is"},
       {"deepseek_v3", R"("moe_layer_freq":2)", "moe_layer_freq is 2"},
       {"ernie4_5", R"("use_rmsnorm":false)", "use_rmsnorm is false"},
       {"ernie4_5_moe", R"("moe_gate_act":"sigmoid")", "moe_gate_act is"}},
      true);
}

TEST(Model, RefusesSizesThatDescribeNoModel) {
  expect_refused(
      {{"gpt2", "", R"(model_type is "gpt2", but only deepseek_v2, )"},
       {"llama", R"("hidden_size":null)", "hidden_size is missing"},
       {"llama", R"("hidden_size":-1)", "hidden_size is -1"},
       {"llama", R"("hidden_size":2)", "head_dim is missing"},
       {"llama", R"("vocab_size":"300")", R"(vocab_size is "300")"},
       {"llama", R"("num_hidden_layers":4294967298)", "num_hidden_layers is 4294967298"},
       {"llama", R"("num_attention_heads":0)", "num_attention_heads is 0"},
       {"llama", R"("num_key_value_heads":3)", "num_key_value_heads is 3, but it must divide"},
       {"llama", R"("head_dim":7)", "head_dim is 7"},
       {"llama", R"("rope_theta":0)", "rope_theta is 0"},
       {"llama", R"("rope_scaling":{"type":"linear"})", "rope_scaling.factor is missing"},
       {"llama", R"("rope_theta":1e-30,"rope_scaling":{"type":"linear","factor":1e-30})", "rope_scaling is"},
       {"glm4_moe", R"("partial_rotary_factor":2)", "partial_rotary_factor is 2"},
       {"olmoe", R"("num_experts_per_tok":9)", "num_experts_per_tok is 9"},
       {"olmoe", R"("num_experts":4096,"num_hidden_layers":512)", "num_experts is 4096"},
       {"deepseek_v3", R"("qk_rope_head_dim":7)", "qk_rope_head_dim is 7"},
       {"deepseek_v3", R"("n_group":3,"topk_group":2)", "n_group is 3"},
       {"deepseek_v3", R"("n_group":8,"topk_group":4)", "n_group is 8"},
       {"deepseek_v3", R"("n_group":4,"topk_group":1)", "topk_group is 1"}},
      false);
}

TEST(Model, ListsFaultsOfConfigAndFilesTogetherButThrowsOneLine) {
  const ScratchFolder folder;
  folder.write("config.json", config_of("llama", R"("vocab_size":0,"hidden_act":"relu")"));
  folder.write("model.safetensors", "");
  EXPECT_THAT(inspect_model(folder.path(), Quantization::as_stored).faults,
              ElementsAre(HasSubstr("vocab_size"), HasSubstr("hidden_act"), HasSubstr("is truncated")));
  EXPECT_THAT([&] { open_model(folder.path(), Quantization::as_stored); }, fails_with("(and 2 more"));
}

TEST(Model, CountsParametersByFormat) {
  const Inspection inspection = inspect(
      "mixtral", R"("tie_word_embeddings":true,"quantization_config":{"quantization":"block_wise_fp8"})");
  const int exact = 300 * 256 + 2 * 8 * 256;
  const int quantized = 2 * (4 * 256 * 256 + 8 * 3 * 192 * 256);
  EXPECT_THAT(inspection.faults, IsEmpty());
  EXPECT_THAT(inspection.formats, ElementsAre(Pair("BF16", exact), Pair("FP8 block-wise", quantized)));
  EXPECT_EQ(inspection.parameters, exact + quantized + 5 * 256);
}

TEST(Model, LetsYarnLengthenTheContext) {
  const auto inspection = inspect("qwen3", R"("max_position_embeddings":1000,
      "rope_scaling":{"type":"yarn","factor":4,"original_max_position_embeddings":800})");
  EXPECT_EQ(inspection.model.program.context_length, 3200);
}

TEST(Program, DropsTokensOnceTheLastCacheIsFilled) {
  const std::vector<Op> ops = inspect("qwen3_moe", "").model.program.ops;
  const auto keeps = [](const Op& op) { return std::holds_alternative<op::KeepOutputs>(op); };
  const auto remembers = [](const Op& op) { return std::holds_alternative<op::Remember>(op); };
  ASSERT_EQ(std::ranges::count_if(ops, keeps), 1);
  const auto keep = std::ranges::find_if(ops, keeps);
  EXPECT_TRUE(remembers(keep[-1]));
  EXPECT_TRUE(std::none_of(keep, ops.end(), remembers));
  EXPECT_THAT(std::get<op::KeepOutputs>(*keep).buffers,
              ElementsAre(std::get<op::Embed>(ops[0]).output, std::get<op::Linear>(keep[1]).input));
}

TEST(Program, SharesBuffersAmongLayersAndTiedEmbeddings) {
  const Program program = inspect("ernie4_5_moe", R"("num_hidden_layers":9)").model.program;
  EXPECT_EQ(program.buffer_widths, inspect("ernie4_5_moe").model.program.buffer_widths);
  EXPECT_EQ(std::get<op::Embed>(program.ops.front()).table,
            std::get<op::Logits>(program.ops.back()).head.weight);
}

double deviation(const std::vector<float>& values) {
  double sum = 0;
  for (const float value : values) sum += value * value;
  return std::sqrt(sum / static_cast<double>(values.size()));
}

TEST(RandomModel, IsRepeatableAndHasTheStatedSpread) {
  for (const auto& [quantization, dtype] :
       {std::pair{Quantization::as_stored, Dtype::bf16}, {Quantization::block_wise_fp8, Dtype::fp8}}) {
    const Model model = inspect("olmoe", "", quantization).model;
    const MatrixRef& embeddings = model.program.matrices.front();
    const std::vector<Expert>& experts = model.program.expert_layers[0].experts;
    const std::vector<float> gate = whole_matrix(*model.weights, experts[0][0]);
    EXPECT_EQ(model.weights->dtype(embeddings), Dtype::bf16);
    EXPECT_EQ(model.weights->dtype(experts[0][0]), dtype);
    EXPECT_NEAR(deviation(whole_matrix(*model.weights, embeddings)), 2, 0.1);
    EXPECT_NEAR(deviation(gate), 0.02, 0.001);
    EXPECT_TRUE(gate == whole_matrix(*inspect("olmoe", "", quantization).model.weights, experts[0][0]));
    EXPECT_FALSE(gate == whole_matrix(*model.weights, experts[1][0]));
    EXPECT_THAT(model.weights->read(model.program.vectors.front()), testing::Each(1));
  }
}

}  // namespace
}  // namespace ballast
