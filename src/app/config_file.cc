#include "app/config_file.h"

#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <set>

#include "base/error.h"
#include "checkpoint/file.h"

namespace ballast {
namespace {

// A map becomes the JSON that its flag takes.
std::string flag_value(const std::string& key, const YAML::Node& value) {
  if (value.IsScalar()) return value.Scalar();
  if (!value.IsMap()) fail("{:?} takes one value, not a list", key);
  std::vector<std::string> fields;
  for (const auto& field : value) {
    if (!field.second.IsScalar()) fail("{:?} of {:?} needs one value", field.first.Scalar(), key);
    fields.push_back(fmt::format("{:?}: {}", field.first.Scalar(), field.second.Scalar()));
  }
  return fmt::format("{{{}}}", fmt::join(fields, ", "));
}

}  // namespace

std::vector<std::string> flags_from_config(const std::string& path) {
  constexpr uint64_t kMostBytes = 1 << 20;
  const File file(path);
  const std::string text = file.read_all(kMostBytes);
  std::vector<std::string> flags;
  std::set<std::string> names;
  try {
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull() && !document.IsMap()) fail("expected lines like `max_num_seqs: 64`");
      for (const auto& setting : document) {
        const std::string& key = setting.first.Scalar();
        std::string name = boost::to_lower_copy(key);
        std::ranges::replace(name, '_', '-');
        if (!names.insert(name).second) fail("{:?} is set twice", key);
        if (name == "config") fail("a config file cannot name another");
        const std::string value = setting.second.IsNull() ? "" : flag_value(key, setting.second);
        if (!value.empty()) flags.push_back(fmt::format("--{}={}", name, value));
      }
    }
  } catch (const std::exception& error) {
    fail("{}: {}", file.name(), error.what());
  }
  return flags;
}

}  // namespace ballast
