#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "base/error.h"
#include "placement/files/ballast_json.h"
#include "placement/planner.h"

namespace ballast {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// The reader refuses whatever is not valid.
void expect_valid(const Placement& placement, const Topology& topology) {
  EXPECT_EQ(placement_from_json(placement_to_json(placement, topology), topology), placement);
}

TEST(Planner, PlansAreValidAndNeverWorse) {
  std::mt19937 random(0);
  for (int trial = 0; trial < 1500; ++trial) {
    const Topology topology = make_topology({LayerId{3}}, 1 + random() % 24, 1 + random() % 9, random() % 30);
    Loads loads(1, std::vector<double>(topology.experts));
    for (double& load : loads[0]) load = random() % 4 == 0 ? 0 : std::exp(random() % 9);
    const Placement first = initial_placement(topology);
    const Placement planned = plan_placement(topology, loads, first);
    expect_valid(first, topology);
    expect_valid(planned, topology);
    EXPECT_GE(balancedness(planned, loads), balancedness(first, loads));
    EXPECT_EQ(plan_placement(topology, loads, planned), planned);
  }
}

TEST(Planner, NoLoadMovesNothing) {
  const Topology topology = make_topology({LayerId{0}}, 8, 3, 2);
  const Placement first = initial_placement(topology);
  EXPECT_EQ(plan_placement(topology, {std::vector<double>(8)}, first), first);
}

TEST(Planner, TheHotExpertIsReplicated) {
  const Topology topology = make_topology({LayerId{0}}, 3, 2, 1);
  const Loads loads{{1, 1, 10}};
  const Placement first = initial_placement(topology);
  const Placement planned = plan_placement(topology, loads, first);
  EXPECT_THAT(rank_loads(first[0], loads[0]), ElementsAre(1.5, 10.5));
  EXPECT_THAT(rank_loads(planned[0], loads[0]), ElementsAre(6, 6));
  EXPECT_EQ(count_moves(first, planned), 2);
}

TEST(PlacementFormat, EachFaultIsNamed) {
  const Topology topology = make_topology({LayerId{1}}, 3, 2, 0);
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"([])", "keyed by layer number"},
      {R"({})", "lacks layer 1"},
      {R"({"0": [], "1": []})", R"(has layer "0")"},
      {R"({"1": [[0, 1, 2]]})", "each of 2 ranks"},
      {R"({"1": [[0, 1], 2]})", "layer 1, rank 1 of the placement is not a list"},
      {R"({"1": [[0, 1], [3]]})", "has 3, but the experts are 0 to 2"},
      {R"({"1": [[0, 1], [-1]]})", "has -1"},
      {R"({"1": [[0, 1], [18446744073709551615]]})", "has 18446744073709551615"},
      {R"({"1": [[0, 1], [2.5]]})", "has 2.5"},
      {R"({"1": [[0, 1], ["2"]]})", "has a JSON string"},
      {R"({"1": [[0, 1], [2, 2]]})", "expert 2 twice"},
      {R"({"1": [[0, 1], [1]]})", "expert 2 on no rank"},
      {R"({"1": [[0, 1, 2], []]})", "a rank has 2 slots"}};
  for (const auto& [layers, message] : cases) {
    const json document{{"format", "ballast-placement"}, {"version", 1}, {"layers", json::parse(layers)}};
    EXPECT_THAT([&] { placement_from_json(document, topology); }, ThrowsMessage<Error>(HasSubstr(message)));
  }
  EXPECT_THAT([&] { placement_from_json({{"format", "ballast-placement"}, {"version", 2}}, topology); },
              ThrowsMessage<Error>(HasSubstr("version")));
}

TEST(LoadsFormat, ReadsWhatIsWrittenAndBareLists) {
  const Loads expected{{1, 2}, {3, 4}};
  EXPECT_EQ(
      loads_from_json(loads_to_json({{1, 2}, {3, 4}}, make_topology({LayerId{1}, LayerId{2}}, 2, 1, 0))),
      expected);
  EXPECT_EQ(loads_from_json(json::parse("[[1, 2], [3, 4.0]]")), expected);
  EXPECT_EQ(loads_from_json(json::parse(R"({"loads": [[[1, 0], [1, 0]], [[0, 2], [2, 4]]]})")), expected);
  EXPECT_THAT([] { loads_from_json(json::parse("[[1, 2], [3]]")); },
              ThrowsMessage<Error>(HasSubstr("row 1")));
  EXPECT_THAT([] { loads_from_json(json::parse("[[1, -2]]")); }, ThrowsMessage<Error>(HasSubstr("expert 1")));
}

}  // namespace
}  // namespace ballast
