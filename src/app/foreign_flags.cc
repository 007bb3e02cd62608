#include "app/foreign_flags.h"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "base/error.h"
#include "base/log.h"

namespace ballast {
namespace {

struct Limited {
  const char* name;
  std::vector<std::string> allowed;
  const char* advice;
};

const std::vector<Limited> kLimited{
    {"--tensor-parallel-size", {"1"}, "spread the experts over ranks with --data-parallel-size"},
    {"--pipeline-parallel-size", {"1"}, "spread the experts over ranks with --data-parallel-size"},
    {"--dtype", {"auto", "bfloat16"}, "see --quantization"},
    {"--block-size", {"64"}, "a KV page has 64 tokens"},
    {"--splitwise-role", {"mixed"}, "every rank both reads prompts and decodes"},
    {"--scheduler-name", {"local"}, "one front end shares the requests among all ranks"},
    {"--controller-ports", {"-1"}, "there is no controller"},
    {"--controller-port", {"-1"}, "there is no controller"},
    {"--max-waiting-time", {"-1"}, "a request waits for as long as its client does"},
    {"--swap-space", {"0"}, "KV pages are never swapped out"},
    {"--ips", {}, "start one server, with --hosts"},
    {"--speculative-config", {}, "see --num-speculative-tokens"},
    {"--tokenizer", {}, "the tokenizer is the one in the model's folder"},
    {"--revision", {"main"}, "download that revision, and name its folder"},
};

constexpr const char* kAlwaysOn[] = {"--enable-expert-parallel", "--enable-chunked-prefill",
                                     "--enable-logprob"};

// Ports and tuning of parts that other servers have.
constexpr const char* kNeedless[] = {"--engine-worker-queue-port",
                                     "--cache-queue-port",
                                     "--pd-comm-port",
                                     "--rdma-comm-ports",
                                     "--cache-transfer-protocol",
                                     "--workers",
                                     "--load-choices",
                                     "--kv-cache-ratio",
                                     "--graph-optimization-config",
                                     "--guided-decoding-backend"};

}  // namespace

void add_foreign_flags(CLI::App& command) {
  for (const Limited& flag : kLimited) {
    const auto check = [&flag](const std::string& value) {
      std::vector<std::string> entries;
      boost::split(entries, value, boost::is_any_of(","));
      if (!std::ranges::all_of(entries, [&](const std::string& entry) {
            return std::ranges::count(flag.allowed, entry) != 0;
          }))
        fail("{} {:.40} is not supported: {}", flag.name, value, flag.advice);
    };
    command.add_option_function<std::string>(flag.name, check)->group("");
  }
  for (const char* name : kAlwaysOn) {
    const auto check = [name](int64_t enabled) {
      if (enabled < 0) fail("{} cannot be turned off: leave it out", name);
    };
    command.add_flag_function(name, check)->group("");
  }
  command.add_flag("--trust-remote-code")->group("");  // a model's code is never run
  for (const char* name : kNeedless) command.add_option(name)->group("");
}

void log_needless_flags(const CLI::App& command) {
  std::vector<std::string> given;
  std::ranges::copy_if(kNeedless, std::back_inserter(given),
                       [&](const char* name) { return command.count(name) != 0; });
  if (!given.empty()) log_info("not needed here: {}", fmt::join(given, ", "));
}

}  // namespace ballast
