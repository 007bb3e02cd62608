#include "app/flags.h"

#include "app/eplb_config.h"
#include "app/foreign_flags.h"

namespace ballast {

void add_engine_flags(CLI::App& command, EngineOptions& options, FastDeployOptions* fastdeploy) {
  constexpr int kMostRows = 1 << 16;
  const auto one_of = [](std::vector<std::string> names) {
    return CLI::IsMember(std::move(names), CLI::ignore_case);
  };
  const CLI::Range count(1, 1 << 30, "");
  const auto positive = [](const std::string& text) {
    return std::strtod(text.c_str(), nullptr) > 0 ? "" : "must be above 0";
  };
  command.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)->always_capture_default();
  command.add_option("--model", options.model, "A folder, or a Hugging Face id");
  // Applied after --model, and so it overrides a config file.
  command.add_option("MODEL", options.model, "The same");
  command.add_option("--config", "A YAML file of these flags; the command line wins");
  command.add_option("--device", options.device)->transform(one_of({"auto", "cpu", "cuda", "reference"}));
  command.add_option("--instruction-set", options.instruction_set,
                     "For the CPU's kernels; by default the best there is");
  command.add_option("--quantization", options.quantization, "Applied at load")
      ->transform(one_of({"none", "block_wise_fp8", "w8a8", "w4a8"}));
  command.add_option("--threads", options.threads, "Of each rank; by default the usable cores, shared out")
      ->check(CLI::Range(1, 1024));
  command.add_option("--data-parallel-size", options.ranks, "The number of ranks")
      ->check(CLI::Range(1, kMostRanks));
  // The keys of a config file and of the command line add up, so that a password is not lost.
  const auto read_configs = [&options, fastdeploy](const std::vector<std::string>& texts) {
    FastDeployOptions unused;
    for (const std::string& text : texts)
      read_eplb_config(text, options, fastdeploy != nullptr ? *fastdeploy : unused);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--eplb-config", read_configs, R"(JSON: {"redundant_experts_num": replicas in each layer})")
      ->expected(1)
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  // Applied after --eplb-config, and so it wins.
  command.add_flag("--enable-eplb,!--no-enable-eplb", options.eplb,
                   "Keep spare slots, and move experts when that pays");
  command.add_option("--placement", options.placement_file, "Start from this placement, pinned");
  command
      .add_option("--max-model-len", options.max_model_len,
                  "Prompt and output together; by default the model's context")
      ->check(count);
  command.add_option("--max-num-seqs", options.max_sequences, "On each rank at once")
      ->check(CLI::Range(1, kMostRows));
  command.add_option("--max-num-batched-tokens", options.max_batched_tokens, "In one step of one rank")
      ->check(CLI::Range(1, kMostRows));
  command
      .add_option("--gpu-memory-utilization", options.gpu_memory_utilization,
                  "The share of each GPU that its ranks fill")
      ->check(CLI::Range(0.01, 1.0));
  command.add_option("--num-gpu-blocks-override", options.pages, "KV pages of 64 tokens on each rank")
      ->check(count);
  command
      .add_option("--max-step-ms", options.max_step_ms, "While any rank decodes, prompts are cut to fit this")
      ->check(positive);
  command.add_flag("--enable-prefix-caching,!--no-enable-prefix-caching", options.prefix_cache,
                   "Reuse the KV pages of earlier requests");
  command
      .add_option("--num-speculative-tokens", options.speculative_tokens,
                  "The most tokens guessed ahead by n-gram lookup; 0 for none")
      ->check(CLI::Range(0, 32));
  add_foreign_flags(command);
}

}  // namespace ballast
