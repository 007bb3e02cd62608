#include "deployment/state_file.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/user_files.h"
#include "deployment/plan.h"
#include "placement/checks.h"
#include "placement/files/ballast_json.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr std::string_view kFormat = "ballast-state";

template <class Number>
std::vector<std::vector<Number>> read_table(const json& state, const char* key, const Topology& topology) {
  const json& table = state.at(key);
  const auto is_row = [&](const json& row) {
    return row.is_array() && std::ssize(row) == topology.experts &&
           std::ranges::all_of(row, [](const json& cell) { return cell.is_number() && cell >= 0; });
  };
  if (!table.is_array() || table.size() != topology.layers.size() || !std::ranges::all_of(table, is_row)) {
    fail("{:?} should have counts for {} layers of {} experts: is it of another model?", key,
         topology.layers.size(), topology.experts);
  }
  return table;
}

void restore_placement(const json& state, Balancer::Setup& setup) {
  ExpertLayout& layout = setup.layout;
  Topology saved = layout.topology;
  saved.ranks = state.at("ranks");
  saved.rank_slots = saved.experts;
  Placement placement = placement_from_json(state.at("placement"), saved);
  if (layout.pinned) return;
  const bool pinned = state.at("pinned");
  if (saved.ranks == layout.topology.ranks && (pinned || state.at("copies") == layout.topology.copies)) {
    start_from(std::move(placement), layout);
    layout.pinned = pinned;
  } else {
    log_info("the saved placement is for other ranks or replicas, so a new one is planned from its loads");
    if (pinned) setup.pinned_aside = std::move(placement);
    layout.placement = plan_afresh(layout.topology, setup.earlier_loads.recent);
  }
}

}  // namespace

void restore_state(const std::string& path, Balancer::Setup& setup) {
  if (!std::filesystem::exists(path)) return;
  with_file(path, [&](std::string_view text) {
    const json state = json::parse(text);
    check_header(state, kFormat);
    const Topology& topology = setup.layout.topology;
    setup.earlier_loads = {read_table<uint64_t>(state, "totals", topology),
                           read_table<double>(state, "recent", topology)};
    check_loads(setup.earlier_loads.recent);
    restore_placement(state, setup);
  });
}

std::string state_as_text(const BalancerStatus& status) {
  ExpertLayout layout = status.layout;
  if (status.pinned_aside) {
    layout.placement = *status.pinned_aside;
    layout.topology.ranks = static_cast<int>(layout.placement.front().size());
    layout.pinned = true;
  }
  return json{{"format", kFormat},
              {"version", 1},
              {"ranks", layout.topology.ranks},
              {"copies", layout.topology.copies},
              {"pinned", layout.pinned},
              {"placement", placement_to_json(layout.placement, layout.topology)},
              {"totals", status.loads.totals},
              {"recent", status.loads.recent}}
      .dump();
}

}  // namespace ballast
