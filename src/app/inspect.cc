#include "app/inspect.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/error.h"
#include "base/host.h"
#include "base/log.h"
#include "deployment/devices.h"
#include "deployment/plan.h"
#include "text/hub.h"
#include "text/model_text.h"

namespace ballast {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const Plan& plan) {
  const RankMemory& memory = plan.memory;
  return {{"ranks", plan.experts.topology.ranks},
          {"bytes_per_rank",
           {{"dense_weights", memory.dense},
            {"experts", memory.experts},
            {"replicas", memory.replicas},
            {"staging", memory.staging},
            {"activations", memory.activations},
            {"exchange", memory.exchange},
            {"kv_cache", memory.kv},
            {"total", memory.without_kv() + memory.kv}}},
          {"kv_bytes_per_token", plan.footprint.page / kPageTokens},
          {"max_model_len", plan.max_model_len},
          {"host_bytes", plan.bytes_on(plan.hosts.front())},
          {"available_bytes", plan.hosts.front().facts.available_memory},
          {"fits", plan.fits(plan.hosts.front())}};
}

void check_text(const std::filesystem::path& folder, std::vector<std::string>& faults) try {
  const ModelText text(folder);
} catch (const Error& error) {
  faults.emplace_back(error.what());
}

void print_model(const Inspection& found) {
  const Program& program = found.model.program;
  const auto line = [](std::string_view name, const std::string& value) {
    fmt::println("{:<12}{}", name, printable(value));
  };
  line("Family", found.model.family);
  line("Layout", found.dialect.empty() ? "none read" : found.dialect);
  line("Parameters", fmt::format("{}", fmt::group_digits(found.parameters)));
  for (const auto& [format, parameters] : found.formats)
    line("", fmt::format("{} in {}", fmt::group_digits(parameters), format));
  if (!program.expert_layers.empty()) {
    line("Experts", fmt::format("{} in each of {} layers, {} for each token", program.experts_per_layer(),
                                program.expert_layers.size(), program.experts_per_token));
  }
  line("Context", fmt::format("{} tokens", program.context_length));
  for (const std::string& note : found.model.notes) line("Note", note);
}

void print_plan(const Plan& plan) {
  fmt::println("\nMemory for each of {} rank(s) on {}", plan.experts.topology.ranks,
               device_name(plan.setup.model));
  const Json fields = describe(plan);
  for (const auto& [key, bytes] : fields["bytes_per_rank"].items()) {
    std::string name = key;
    std::ranges::replace(name, '_', ' ');
    fmt::println("  {:<14}{:>12}", name, format_bytes(bytes));
  }
  fmt::println("The KV cache takes {} for each 1,024 tokens, as it is used.",
               format_bytes(plan.footprint.page * 1024 / kPageTokens));
  if (plan.saved_bytes() != 0)
    fmt::println("Sharing the dense weights saves the ranks {}.", format_bytes(plan.saved_bytes()));
  fmt::println("{} in all, which {} the {} available on this host.",
               format_bytes(plan.bytes_on(plan.hosts.front())), fields["fits"] ? "fits" : "does not fit",
               format_bytes(plan.hosts.front().facts.available_memory));
}

}  // namespace

std::string resolve_model_or_config(const std::string& name, bool with_weights) {
  namespace fs = std::filesystem;
  if (fs::is_regular_file(name)) return name;
  const fs::path folder = resolve_model(name, with_weights);
  if (fs::is_regular_file(folder)) return folder;
  const auto holds_weights = [](const fs::path& file) {
    return file.filename().string().find(".safetensors") != std::string::npos;
  };
  const bool bare = fs::exists(folder / "config.json") &&
                    std::ranges::none_of(fs::directory_iterator(folder), holds_weights);
  return bare ? folder / "config.json" : folder;
}

int inspect(const EngineOptions& options, bool as_json) {
  const ModelChoice choice = choose_model(options, resolve_model_or_config(options.model, false));
  Inspection found = inspect_model(choice.path, quantization_of(choice));
  if (std::filesystem::is_directory(choice.path)) {
    check_text(choice.path, found.faults);
  } else {
    found.model.notes.emplace_back("only config.json was read: no weights or tokenizer were checked");
  }
  std::optional<Plan> plan;
  if (found.model.weights) {
    DeploymentPlanner planner(options, choice,
                              {.program = found.model.program, .weights = std::move(found.model.weights)});
    plan = planner.plan_first(this_host(options), planner.first_layout());
  }

  if (as_json) {
    const Json fields{{"family", found.model.family},
                      {"layout", found.dialect},
                      {"parameters", found.parameters},
                      {"formats", found.formats},
                      {"notes", found.model.notes},
                      {"faults", found.faults},
                      {"plan", plan ? describe(*plan) : Json()}};
    fmt::println("{}", fields.dump(2, ' ', false, Json::error_handler_t::replace));
  } else {
    if (plan) print_model(found), print_plan(*plan);
    if (!found.faults.empty()) fmt::println("\n{} fault(s)", found.faults.size());
    constexpr size_t kMostShown = 200;
    for (const std::string& fault : found.faults | std::views::take(kMostShown))
      fmt::println("  {}", printable(fault));
    if (found.faults.size() > kMostShown)
      fmt::println("  and {} more, which --json lists", found.faults.size() - kMostShown);
  }
  return found.faults.empty() ? 0 : 1;
}

}  // namespace ballast
