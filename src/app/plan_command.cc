#include "app/plan_command.h"

#include "base/error.h"
#include "base/user_files.h"
#include "placement/checks.h"
#include "placement/files/placement_files.h"
#include "placement/files/recorded_loads.h"
#include "placement/planner.h"

namespace ballast {
namespace {

struct PlanOptions {
  LoadsOptions loads;
  std::optional<int> window;
  std::optional<int> redundant;
  std::vector<int> rank_slots;
  std::vector<double> speeds;
  std::vector<int> lost_ranks;
  std::string current_file;
  Replanning replanning;
  std::string format = "ballast";
  std::string output_file = "-";
};

Cluster make_cluster(const PlanOptions& options, int experts, const Placement& current) {
  const int ranks = options.loads.ranks;
  Cluster cluster = options.loads.even_cluster(experts + options.redundant.value_or(0));
  for (const auto& [flag, given] :
       {std::pair{"--rank-slots", options.rank_slots.size()}, {"--speeds", options.speeds.size()}}) {
    if (given != 0 && given != cluster.ranks.size())
      fail("{} has {} values, for {} ranks", flag, given, ranks);
  }
  for (int rank = 0; rank < ranks; ++rank) {
    if (!current.empty() && !options.redundant)
      cluster.ranks[rank].slots = static_cast<int>(current[0][rank].size());
    if (!options.rank_slots.empty()) cluster.ranks[rank].slots = options.rank_slots[rank];
    if (!options.speeds.empty()) cluster.ranks[rank].speed = options.speeds[rank];
    if (cluster.ranks[rank].speed == 0) cluster.ranks[rank].slots = 0;
  }
  for (const int rank : options.lost_ranks) {
    if (rank < 0 || rank >= ranks) fail("--lost-ranks has {}, but the ranks are 0 to {}", rank, ranks - 1);
    cluster.ranks[rank].slots = 0;
  }
  return cluster;
}

void report(const PlacementPlan& made, const Topology& topology, bool had_current) {
  const auto balancedness = [&](double peak) { return peak == 0 ? 1 : std::min(1.0, made.ideal / peak); };
  fmt::println(stderr, "{} layers of {} experts, numbered {} to {} (see --first-layer), on {} ranks",
               topology.layers.size(), topology.experts, index(topology.layers.front()),
               index(topology.layers.back()), topology.ranks);
  if (had_current)
    fmt::println(stderr, "{} copies move, from a balancedness of {:.4f}", made.moves,
                 balancedness(made.peak_before));
  fmt::println(stderr, "balancedness {:.4f}; no plan exceeds {:.4f}", balancedness(made.peak),
               balancedness(made.bound));
}

void plan(const PlanOptions& options) {
  const RecordedLoads recorded = read_load_files(options.loads.files, options.loads.first_layer);
  if (options.window.value_or(0) >= std::ssize(recorded.windows)) {
    fail("--window is {}, but the windows are 0 to {}", *options.window, recorded.windows.size() - 1);
  }
  const Loads loads = options.window ? recorded.windows[*options.window] : recorded.sum();
  const Topology topology{recorded.layers, static_cast<int>(loads[0].size()), options.loads.ranks};
  Placement current;
  if (!options.current_file.empty()) {
    with_file(options.current_file, [&](std::string_view text) { current = read_placement(text, topology); });
  }

  const Cluster cluster = make_cluster(options, topology.experts, current);
  const PlacementPlan made = current.empty() ? plan_from_scratch(cluster, loads)
                                             : replan(cluster, loads, current, options.replanning);
  const std::string text =
      write_placement(kPlacementFormats.at(options.format), made.placement, topology, loads);
  options.output_file == "-" ? fmt::print("{}", text) : write_file(options.output_file, text);
  flush_standard_output();
  report(made, topology, !current.empty());
}

}  // namespace

Cluster LoadsOptions::even_cluster(int slots) const {
  return {Cluster::even(ranks, slots).ranks, nodes, groups};
}

void add_loads_flags(CLI::App& command, LoadsOptions& options) {
  command.add_option("LOADS", options.files, "Files of loads: JSON, CSV or .npy")->required();
  command.add_option("--ranks,--data-parallel-size", options.ranks)->required()->check(CLI::Range(1, 4096));
  command.add_option("--first-layer", options.first_layer, "The model's first layer with experts")
      ->check(CLI::Range(0, 4095));
  CLI::Option* const groups =
      command.add_option("--groups", options.groups, "Runs of experts that each stay on one node");
  command.add_option("--nodes", options.nodes, "Runs of ranks")->needs(groups);
  groups->needs("--nodes");
}

void add_plan_command(CLI::App& program) {
  const auto options = std::make_shared<PlanOptions>();
  CLI::App& command = *program.add_subcommand("plan", "Make a placement from recorded loads");
  add_loads_flags(command, options->loads);
  const auto add_list = [&](const char* name, auto& values, const char* help) {
    return command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
  };
  command.add_option("--window", options->window, "Counting from 0; by default the sum of all")
      ->check(CLI::Range(0, INT32_MAX));
  command.add_option("--redundant", options->redundant, "Replicas in each layer")
      ->check(CLI::Range(0, kMostLayerSlots));
  add_list("--rank-slots", options->rank_slots, "Instead, the slots of each rank, such as 40,40,24")
      ->excludes("--redundant");
  add_list("--speeds", options->speeds, "Of each rank, such as 1,1,0.5");
  add_list("--lost-ranks", options->lost_ranks, "They get no experts");
  command.add_option("--current", options->current_file, "The placement in use, in any of the formats");
  command.add_option("--max-moves", options->replanning.max_moves, "Over all layers")->needs("--current");
  command.add_option("--tolerance", options->replanning.tolerance, "Of a layer's peak over a greedy plan's")
      ->needs("--current")
      ->capture_default_str();
  command.add_option("--format", options->format)
      ->transform(CLI::IsMember(kPlacementFormats, CLI::ignore_case))
      ->capture_default_str();
  command.add_option("-o,--output", options->output_file, "By default, standard output");
  command.callback([options] { plan(*options); });
}

}  // namespace ballast
