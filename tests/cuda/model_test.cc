// Whole tiny models through the real engine, with ranks as threads.
#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <nlohmann/json.hpp>

#include "backends/cuda/cuda_backend.h"
#include "backends/harness.h"
#include "base/log.h"
#include "checkpoint/scratch_folder.h"
#include "deployment/deployment.h"
#include "deployment/rank_main.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr const char* kCommon = R"({"hidden_size": 64, "intermediate_size": 72, "moe_intermediate_size": 40,
  "num_hidden_layers": 2, "vocab_size": 90, "num_attention_heads": 4, "num_key_value_heads": 2,
  "num_experts_per_tok": 2, "max_position_embeddings": 256})";

struct Family {
  const char* name;
  const char* config;
  const char* quantization;
};
const Family kFamilies[] = {
    {"qwen3_moe", R"({"num_experts": 8, "head_dim": 32})", "block_wise_fp8"},
    {"qwen2_moe", R"({"num_experts": 8, "shared_expert_intermediate_size": 48})", "none"},
    {"deepseek_v3",
     R"({"n_routed_experts": 8, "n_shared_experts": 1, "n_group": 4, "topk_group": 2, "num_key_value_heads": 4,
      "first_k_dense_replace": 1, "kv_lora_rank": 48, "q_lora_rank": 24, "qk_nope_head_dim": 16, "qk_rope_head_dim": 8,
      "v_head_dim": 16})",
     "block_wise_fp8"},
};

class Served {
 public:
  Served(const Family& family, EngineOptions options) {
    set_log_level(LogLevel::warning);
    json config = json::parse(kCommon);
    config.update(json::parse(family.config));
    config["model_type"] = family.name;
    options.quantization = family.quantization;
    options.threads = 1;
    options.pages = 8;
    options.max_sequences = 4;
    deployment_.emplace(options, folder_.write("config.json", config.dump()),
                        Deployment::Hooks{.in_threads = rank_thread});
    deployment_->start();
    deployment_->wait_until_ready();
  }

  // Each token, and the logprobs of all tokens in their order if asked.
  std::future<std::vector<float>> ask(Generation generation) {
    const auto values = std::make_shared<std::vector<float>>();
    const auto done = std::make_shared<std::promise<std::vector<float>>>();
    deployment_->submit(std::move(generation), {}, [=](Generated generated) {
      EXPECT_EQ(generated.error, "");
      std::ranges::sort(generated.top, {}, &TokenLogprob::token);
      for (const TokenLogprob& entry : generated.top) values->push_back(entry.logprob + std::log(90.0F));
      if (generated.top.empty()) values->push_back(static_cast<float>(generated.chosen.token));
      if (generated.finish != Finish::none) done->set_value(*values);
    });
    return done->get_future();
  }

  std::future<RebalanceResult> pass_experts_on() {
    Placement placement = deployment_->balancer()->status().layout.placement;
    for (LayerPlacement& layer : placement) std::ranges::rotate(layer, layer.begin() + 1);
    const auto done = std::make_shared<std::promise<RebalanceResult>>();
    deployment_->balancer()->rebalance({.placement = placement},
                                       [=](const RebalanceResult& result) { done->set_value(result); });
    return done->get_future();
  }

 private:
  ScratchFolder folder_;
  std::optional<Deployment> deployment_;
};

std::vector<Token> prompt(int length) {
  std::vector<Token> tokens;
  while (std::ssize(tokens) < length)
    tokens.push_back(static_cast<Token>(tokens.size() * tokens.size() % 89));
  return tokens;
}

class WholeModel : public testing::TestWithParam<Family> {};
INSTANTIATE_TEST_SUITE_P(Cuda, WholeModel, testing::ValuesIn(kFamilies),
                         [](const auto& info) { return info.param.name; });

// The logprobs of a flat distribution are taken off, so that the error is relative to the logits.
TEST_P(WholeModel, ScoresAPromptAsTheReferenceDoes) {
  const Generation scored{.prompt = prompt(70), .top_logprobs = 90, .first_scored = 1};
  const std::vector<float> expected = Served(GetParam(), {.device = "reference"}).ask(scored).get();
  EXPECT_LE(relative_error(Served(GetParam(), {.device = "cuda"}).ask(scored).get(), expected), 0x1p-7);
}

// Two ranks have a GPU each if there are that many, and one rank more than there are GPUs must share.
TEST_P(WholeModel, HasTheSameBitsOnAnyRanksInAnyBatchAndThroughARebalance) {
  const std::array<Generation, 3> requests{{
      {.prompt = prompt(66), .max_tokens = 3, .top_logprobs = 90},
      {.prompt = prompt(3), .max_tokens = 5, .top_logprobs = 90},
      {.prompt = prompt(9), .max_tokens = 5, .sampling = {.top_k = 20, .top_p = 0.9F, .seed = 1}},
  }};
  std::vector<std::vector<float>> expected;
  Served alone(GetParam(), {.device = "cuda", .prefix_cache = false, .speculative_tokens = 0});
  for (const Generation& request : requests) expected.push_back(alone.ask(request).get());

  for (const int ranks : std::set{2, static_cast<int>(cuda::list_gpus().size()) + 1}) {
    SCOPED_TRACE(ranks);
    Served group(GetParam(),
                 {.device = "cuda", .ranks = ranks, .redundant_experts = 3, .max_batched_tokens = 24});
    for (int round = 0; round < 2; ++round) {
      std::vector<std::future<std::vector<float>>> answers;
      for (const Generation& request : requests) answers.push_back(group.ask(request));
      const RebalanceResult moved = group.pass_experts_on().get();
      EXPECT_EQ(moved.error, "");
      EXPECT_GT(moved.moved, 0);
      for (size_t number = 0; number < answers.size(); ++number)
        EXPECT_EQ(answers[number].get(), expected[number]);
    }
  }
}

// A bias, even of 0, brings each step's logits to the host before the next step is planned.
TEST(StepsAhead, GiveTheTokensOfStepsThatWait) {
  const Family& family = kFamilies[0];
  std::vector<Generation> requests;
  std::vector<std::vector<float>> expected;
  Served waiting(family, {.device = "cuda", .speculative_tokens = 0});
  for (const int length : {2, 5, 61}) {
    Generation request{
        .prompt = prompt(length), .max_tokens = 6 + length % 4, .sampling = {.temperature = 0}};
    requests.push_back(request);
    request.shaping.bias = {{0, 0}};
    expected.push_back(waiting.ask(request).get());
  }
  const float end = expected[1][3];
  requests[1].end_tokens = {static_cast<Token>(end)};
  expected[1].erase(std::ranges::find(expected[1], end) + 1, expected[1].end());

  for (const int ranks : {1, 2}) {
    Served ahead(family, {.device = "cuda", .ranks = ranks, .speculative_tokens = 0});
    std::vector<std::future<std::vector<float>>> answers;
    for (const Generation& request : requests) answers.push_back(ahead.ask(request));
    for (size_t number = 0; number < answers.size(); ++number)
      EXPECT_EQ(answers[number].get(), expected[number]) << ranks;
  }
}

TEST(CudaPlan, RefusesIntegersAndWhatDoesNotFitByName) {
  const auto refuses = [](const char* words) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
  };
  EXPECT_THAT([] { Served({"llama", "{}", "w8a8"}, {.device = "cuda"}); },
              refuses("--device cuda computes in bfloat16, and has no --quantization w8a8"));
  EXPECT_THAT([] { Served({"llama", "{}", "none"}, {.device = "cuda", .gpu_memory_utilization = 1e-6}); },
              refuses("of GPU memory"));
}

}  // namespace
}  // namespace ballast
