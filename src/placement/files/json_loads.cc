#include <nlohmann/json.hpp>

#include "base/error.h"
#include "placement/files/ballast_json.h"
#include "placement/files/recorded_loads.h"

namespace ballast {
namespace {

using nlohmann::json;

Loads read_window(const json& rows) {
  if (!rows.is_array()) fail("expected loads as [layer][expert]");
  Loads loads;
  for (const json& row : rows) {
    if (!row.is_array()) fail("row {} is not a list of loads", loads.size());
    std::vector<double> values;
    for (const json& load : row) {
      if (!load.is_number())
        fail("row {}, expert {} is a JSON {}, not a number", loads.size(), values.size(), load.type_name());
      values.push_back(load);
    }
    loads.push_back(std::move(values));
  }
  return loads;
}

std::vector<Loads> read_windows(const json& table) {
  if (!table.is_array() || !table.contains("/0/0/0"_json_pointer)) return {read_window(table)};
  std::vector<Loads> windows;
  for (const json& window : table) windows.push_back(read_window(window));
  return windows;
}

}  // namespace

RecordedLoads read_json_loads(std::string_view text) {
  const json document = json::parse(text);
  if (document.is_array()) return {read_windows(document)};
  // SGLang's key, and FastDeploy's.
  for (const char* key : {"logical_count", "tokens_per_expert_stats_list"}) {
    if (document.contains(key)) return {.windows = read_windows(document[key]), .has_dense_rows = true};
  }
  if (document.contains("format")) check_loads_header(document);
  if (!document.contains("loads"))
    fail(R"(expected "loads", "logical_count" or "tokens_per_expert_stats_list")");
  RecordedLoads recorded{read_windows(document["loads"])};
  if (document.contains("format") && document.contains("layers")) {
    for (const json& layer : document["layers"]) {
      if (!layer.is_number_unsigned() || layer > INT32_MAX) fail(R"("layers" must list the layers' numbers)");
      recorded.layers.push_back(layer);
    }
  }
  return recorded;
}

}  // namespace ballast
