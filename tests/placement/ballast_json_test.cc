#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "placement/files/ballast_json.h"

namespace ballast {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::ThrowsMessage;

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

}  // namespace
}  // namespace ballast
