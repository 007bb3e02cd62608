#include "app/flags.h"

#include <nlohmann/json.hpp>

#include "app/suggestion.h"
#include "base/error.h"

namespace ballast {
namespace {

constexpr int kMostRanks = 1024;
constexpr int kMostRows = 1 << 16;

void read_eplb_config(const std::string& text, EngineOptions& options) {
  // FastDeploy's name, and vLLM's.
  const std::vector<std::string> keys{"redundant_experts_num", "num_redundant_experts"};
  const auto config = nlohmann::json::parse(text, nullptr, false);
  if (!config.is_object()) fail(R"(--eplb-config takes a JSON object, such as '{{"{}": 8}}')", keys[0]);
  for (const auto& [key, value] : config.items()) {
    if (std::ranges::count(keys, key) == 0)
      fail("--eplb-config has no key {:?}{}", key, suggestion(key, keys));
    if (!value.is_number_unsigned()) fail("--eplb-config: {} takes a whole number of 0 or more", key);
    options.redundant_experts = static_cast<int>(std::min(value.get<uint64_t>(), uint64_t{1} << 24));
  }
}

// Flags of other servers whose feature is missing here.
void add_refused_flags(CLI::App& command) {
  for (const char* name : {"--tensor-parallel-size", "--pipeline-parallel-size"}) {
    const auto check = [name](int size) {
      if (size != 1)
        fail("{} {} is not supported: spread the experts over ranks with --data-parallel-size", name, size);
    };
    command.add_option_function<int>(name, check)->group("");
  }
  for (const char* name : {"--hosts", "--num-servers", "--ports", "--metrics-ports"}) {
    const auto refuse = [name](const std::string&) {
      fail("{} is not supported: all ranks run on this host, behind one --port", name);
    };
    command.add_option_function<std::string>(name, refuse)->group("");
  }
}

// Flags of other servers that ask for what is done anyway.
void add_accepted_flags(CLI::App& command) {
  for (const char* name : {"--enable-expert-parallel", "--enable-chunked-prefill"}) {
    const auto check = [name](int64_t enabled) {
      if (enabled < 0) fail("{} cannot be turned off: leave it out", name);
    };
    command.add_flag_function(name, check)->group("");
  }
  command.add_flag("--trust-remote-code")->group("");  // a model's code is never run
  const auto check_dtype = [](const std::string& dtype) {
    if (dtype != "auto" && dtype != "bfloat16")
      fail("--dtype {:?} is not supported: see --quantization", dtype);
  };
  command.add_option_function<std::string>("--dtype", check_dtype)->group("");
}

}  // namespace

void add_engine_flags(CLI::App& command, EngineOptions& options) {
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
  command.add_flag("--enable-eplb,!--no-enable-eplb", options.eplb,
                   "Keep spare slots, and move experts when that pays");
  command.add_option_function<std::string>(
      "--eplb-config", [&](const std::string& text) { read_eplb_config(text, options); },
      R"(JSON: {"redundant_experts_num": replicas in each layer})");
  command.add_option("--placement", options.placement_file, "Start from this placement, pinned");
  command
      .add_option("--max-model-len", options.max_model_len,
                  "Prompt and output together; by default the model's context")
      ->check(count);
  command.add_option("--max-num-seqs", options.max_sequences, "On each rank at once")
      ->check(CLI::Range(1, kMostRows));
  command.add_option("--max-num-batched-tokens", options.max_batched_tokens, "In one step of one rank")
      ->check(CLI::Range(1, kMostRows));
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
  add_accepted_flags(command);
  add_refused_flags(command);
}

void add_server_flags(CLI::App& command, ServeOptions& options) {
  add_engine_flags(command, options.engine);
  command.add_option("--host", options.access.host);
  command.add_option("--port", options.port, "0 picks a free one")->check(CLI::Range(0, 65535));
  command.add_option("--served-model-name", options.served_model_name);
  command.add_option("--chat-template", options.chat_template_file,
                     "A Jinja file to use instead of the model's");
  command.add_option("--api-key", options.access.api_key)->envname("BALLAST_API_KEY");
  command.add_option("--admin-key", options.access.admin_key, "For the /eplb routes")
      ->envname("BALLAST_ADMIN_KEY");
  command.add_flag("--allow-unauthenticated", options.access.allow_unauthenticated,
                   "Listen beyond loopback without an API key");
}

}  // namespace ballast
