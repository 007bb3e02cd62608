// The planner on NumPy arrays. ballast/eplb.py is what users call.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <numeric>

#include "placement/checks.h"
#include "placement/planner.h"
#include "placement/shares.h"

namespace ballast {
namespace {

namespace py = pybind11;

template <class T>
using Table = py::array_t<T, py::array::c_style | py::array::forcecast>;

Cluster to_cluster(const std::vector<int>& slots, const std::vector<double>& speeds) {
  Cluster cluster;
  for (size_t rank = 0; rank < slots.size(); ++rank) cluster.ranks.push_back({slots[rank], speeds.at(rank)});
  return cluster;
}

Loads to_loads(const Table<double>& table) {
  Loads loads;
  for (py::ssize_t row = 0; row < table.shape(0); ++row) {
    const double* const first = table.data() + row * table.shape(1);
    loads.emplace_back(first, first + table.shape(1));
  }
  return loads;
}

// Each row must have an entry for each of the ranks' slots.
Placement to_placement(const Table<int32_t>& table, const std::vector<int>& slots) {
  Placement placement(table.shape(0));
  const auto* next = reinterpret_cast<const ExpertId*>(table.data());
  for (LayerPlacement& layer : placement) {
    for (const int count : slots) {
      layer.emplace_back(next, next + count);
      next += count;
    }
  }
  return placement;
}

// The slots of a lost rank hold -1.
Table<int64_t> to_table(const Placement& placement, const std::vector<int>& slots) {
  Table<int64_t> table({std::ssize(placement), py::ssize_t{std::reduce(slots.begin(), slots.end())}});
  int64_t* next = table.mutable_data();
  for (const LayerPlacement& layer : placement) {
    for (size_t rank = 0; rank < slots.size(); ++rank) {
      std::fill_n(next, slots[rank], -1);
      std::ranges::transform(layer[rank], next, [](ExpertId id) { return static_cast<int64_t>(id); });
      next += slots[rank];
    }
  }
  return table;
}

py::tuple plan(const Table<double>& weight, const std::vector<int>& slots, const std::vector<double>& speeds,
               int nodes, int groups, const std::optional<Table<int32_t>>& current,
               std::optional<int> max_moves, double tolerance) {
  Cluster cluster = to_cluster(slots, speeds);
  cluster.nodes = nodes;
  cluster.groups = groups;
  for (Cluster::Rank& rank : cluster.ranks) rank.slots = rank.speed == 0 ? 0 : rank.slots;
  const Loads loads = to_loads(weight);
  const Placement before = current ? to_placement(*current, slots) : Placement();
  PlacementPlan made;
  {
    const py::gil_scoped_release released;
    made =
        current ? replan(cluster, loads, before, {tolerance, max_moves}) : plan_from_scratch(cluster, loads);
  }
  return py::make_tuple(to_table(made.placement, slots), made.moves, made.ideal, made.bound, made.peak,
                        made.peak_before);
}

// For each expert: its slots, filled up with -1, and their number.
py::tuple invert(const Table<int64_t>& table, py::ssize_t experts) {
  const auto held = table.unchecked<2>();
  Table<int64_t> counts({held.shape(0), experts});
  auto count = counts.mutable_unchecked<2>();
  const auto for_slots = [&](const auto& visit) {
    std::fill_n(counts.mutable_data(), counts.size(), 0);
    for (py::ssize_t layer = 0; layer < held.shape(0); ++layer) {
      for (py::ssize_t slot = 0; slot < held.shape(1); ++slot) {
        if (const int64_t expert = held(layer, slot); expert >= 0)
          visit(layer, expert, count(layer, expert)++, slot);
      }
    }
  };
  py::ssize_t most = 0;
  for_slots([&](auto, auto, py::ssize_t copy, auto) { most = std::max(most, copy + 1); });
  Table<int64_t> slots({held.shape(0), experts, most});
  std::fill_n(slots.mutable_data(), slots.size(), -1);
  auto place = slots.mutable_unchecked<3>();
  for_slots([&](auto layer, auto expert, auto copy, auto slot) { place(layer, expert, copy) = slot; });
  return py::make_tuple(slots, counts);
}

Table<double> shares(const Table<double>& weight, const Table<int32_t>& table, const std::vector<int>& slots,
                     const std::vector<double>& speeds, double least_tokens) {
  const Loads loads = to_loads(weight);
  Cluster cluster = to_cluster(slots, speeds);
  Placement placement = to_placement(table, slots);
  Table<double> result({table.shape(0), table.shape(1)});
  double* next = result.mutable_data();
  const auto* held = reinterpret_cast<const ExpertId*>(table.data());
  const auto row_slots = table.shape(1);

  const py::gil_scoped_release released;
  check_loads(loads);
  check_current(placement, cluster, loads);
  for (size_t layer = 0; layer < loads.size(); ++layer) {
    for (size_t rank = 0; rank < slots.size(); ++rank) {
      std::erase(placement[layer][rank], kNoExpert);
      if (speeds[rank] > 0) continue;
      if (!placement[layer][rank].empty())
        refuse("rank ", rank, " has experts, and a speed of ", speeds[rank]);
    }
    const Shares split = share_tokens(placement[layer], loads[layer], {least_tokens}, cluster);
    for (size_t expert = 0; expert < split.size(); ++expert) {
      if (split[expert].empty()) refuse("row ", layer, " of phy2log lacks expert ", expert);
    }
    std::vector<size_t> seen(split.size());
    for (py::ssize_t slot = 0; slot < row_slots; ++slot, ++held) {
      *next++ = *held == kNoExpert ? 0 : split[index(*held)][seen[index(*held)]++];
    }
  }
  return result;
}

}  // namespace
}  // namespace ballast

PYBIND11_MODULE(_planner, module) {
  module.attr("MOST_SLOTS") = ballast::kMostLayerSlots;
  module.attr("TOLERANCE") = ballast::Replanning().tolerance;
  module.def("plan", ballast::plan).def("invert", ballast::invert).def("shares", ballast::shares);
}
