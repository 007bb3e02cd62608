#include "app/config_file.h"

#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/file.h"

namespace ballast {
namespace {

// Quotes make text of a value, and so does not being a number or a truth value.
nlohmann::json to_json(const YAML::Node& value) {
  nlohmann::json plain = nlohmann::json::parse(boost::to_lower_copy(value.Scalar()), nullptr, false);
  const bool is_plain = value.Tag() != "!" && (plain.is_boolean() || plain.is_number_unsigned());
  return is_plain ? plain : nlohmann::json(value.Scalar());
}

// A map becomes the JSON that its flag takes, and a list of hosts or ports gets commas.
std::string flag_value(const std::string& name, const std::string& key, const YAML::Node& value) {
  if (value.IsScalar()) return value.Scalar();
  if (value.IsSequence()) {
    if (name != "hosts" && !name.ends_with("ports") && !name.ends_with("-port"))
      fail("{:?} takes one value, not a list", key);
    return fmt::format("{}", fmt::join(value.as<std::vector<std::string>>(), ","));
  }
  nlohmann::json fields = nlohmann::json::object();
  for (const auto& field : value) {
    if (field.second.IsSequence() || field.second.IsMap())
      fail("{:?} of {:?} needs one value", field.first.Scalar(), key);
    if (!field.second.IsNull()) fields[field.first.Scalar()] = to_json(field.second);
  }
  return fields.dump();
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
        const std::string value = setting.second.IsNull() ? "" : flag_value(name, key, setting.second);
        if (!value.empty()) flags.push_back(fmt::format("--{}={}", name, value));
      }
    }
  } catch (const std::exception& error) {
    fail("{}: {}", file.name(), error.what());
  }
  return flags;
}

}  // namespace ballast
