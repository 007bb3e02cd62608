#include "app/simulate_command.h"

#include <boost/algorithm/string/predicate.hpp>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "app/plan_command.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/user_files.h"
#include "placement/checks.h"
#include "placement/files/recorded_loads.h"
#include "simulator/chart.h"

namespace ballast {
namespace {

// The defaults are about DeepSeek-V3 in FP8 on a Hopper GPU.
struct SimulateOptions {
  LoadsOptions loads;
  std::vector<int> redundant;
  double tokens_per_rank = 4096;
  double top_k = 8;
  bool has_top_k = false;
  double expert_megabytes = 44;
  double read_gigabytes_per_second = 3000;
  double least_tokens = 200;
  std::string chart_file;
  bool as_json = false;
};

// The fewest slots that fill all ranks equally, and then a few more on each.
std::set<int> usual_redundancies(const LoadsOptions& options, int experts) {
  std::set<int> counts;
  for (const int more : {0, 1, 2, 4}) {
    const int slots =
        std::min(divide_up(experts, options.ranks) + more, experts / std::max(1, options.nodes));
    counts.insert(slots * options.ranks - experts);
  }
  return counts;
}

void print_json(std::span<const Outcome> outcomes) {
  nlohmann::ordered_json rows;
  for (const Outcome& each : outcomes) {
    rows.push_back({{"redundant", each.redundant},
                    {"policy", each.policy},
                    {"balancedness", each.balancedness},
                    {"moved_bytes", each.moved_bytes},
                    {"step_seconds", each.step_seconds}});
  }
  fmt::println("{}", rows.dump(2));
}

void print_table(std::span<const Outcome> outcomes) {
  fmt::println("Redundant  Policy               Balancedness  Moved, GB   Step, ms");
  for (const Outcome& each : outcomes) {
    fmt::println("{:>9}  {:<20}{:>13.3f}{:>11.1f}{:>11.2f}", each.redundant, each.policy, each.balancedness,
                 each.moved_bytes / 1e9, each.step_seconds * 1e3);
  }
}

void simulate(const SimulateOptions& options) {
  const RecordedLoads recorded = read_load_files(options.loads.files, options.loads.first_layer);
  const int experts = static_cast<int>(recorded.windows[0][0].size());
  if (options.has_top_k && options.top_k > experts)
    fail("--top-k is {:g}, and the loads have only {} experts", options.top_k, experts);
  if (recorded.windows.size() == 1) {
    fmt::println(
        stderr,
        "There is one window, so the plans know the loads that they serve. With several, drift counts too.");
  }
  const StepModel model{
      options.tokens_per_rank * options.loads.ranks * std::min<double>(options.top_k, experts),
      options.expert_megabytes * 1e6,
      options.read_gigabytes_per_second * 1e9,
      {options.least_tokens}};
  const std::set<int> given(options.redundant.begin(), options.redundant.end());
  std::vector<Outcome> outcomes;
  for (const int redundant : given.empty() ? usual_redundancies(options.loads, experts) : given) {
    const Cluster cluster = options.loads.even_cluster(experts + redundant);
    std::ranges::copy(replay(recorded.windows, cluster, model), std::back_inserter(outcomes));
  }
  options.as_json ? print_json(outcomes) : print_table(outcomes);
  if (!options.chart_file.empty()) write_file(options.chart_file, draw_chart(outcomes));
}

}  // namespace

void add_simulate_command(CLI::App& program) {
  const auto options = std::make_shared<SimulateOptions>();
  CLI::App& command = *program.add_subcommand("simulate", "Replay recorded loads on a cluster of any size");
  add_loads_flags(command, options->loads);
  command
      .add_option("--redundant", options->redundant,
                  "The numbers of replicas in a layer to try, such as 0,32,64")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(0, kMostLayerSlots));
  const auto add_amount = [&](const char* name, double& value, const char* help) {
    const auto sensible = [](const std::string& text) {
      const double amount = std::strtod(text.c_str(), nullptr);
      return amount >= 1e-6 && amount <= 1e9 ? "" : "must be from 1e-6 to 1e9";
    };
    command.add_option(name, value, help)->check(sensible)->capture_default_str();
  };
  add_amount("--tokens-per-rank", options->tokens_per_rank, "In one step");
  add_amount("--top-k", options->top_k, "Experts for each token");
  add_amount("--expert-mb", options->expert_megabytes, "The size of one expert");
  add_amount("--read-gbps", options->read_gigabytes_per_second, "A rank's memory bandwidth, in GB/s");
  add_amount("--least-tokens", options->least_tokens,
             "Whose arithmetic takes as long as reading their expert");
  const auto names_svg = [](const std::string& file) {
    const bool has_extension = std::filesystem::path(file).has_extension();
    return !has_extension || boost::iends_with(file, ".svg")
               ? ""
               : "the chart is SVG, so its name should end in .svg";
  };
  command.add_option("--chart", options->chart_file, "Also draw this SVG file")->check(names_svg);
  command.add_flag("--json", options->as_json);
  command.callback([options, &command] {
    options->has_top_k = command.count("--top-k") != 0;
    simulate(*options);
  });
}

}  // namespace ballast
