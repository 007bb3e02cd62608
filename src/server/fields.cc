#include "server/fields.h"

#include <nlohmann/json.hpp>

#include "server/api_error.h"

namespace ballast {

using nlohmann::json;

namespace {

bool is_between(const json& value, double least, double most) {
  return value.is_number() && value.get<double>() >= least && value.get<double>() <= most;
}

}  // namespace

bool is_integer_between(const json& value, int least, int most) {
  return is_between(value, least, most) && value.get<double>() == value.get<int>();
}

const json* Fields::find(const std::string& name) const {
  const auto found = object_.find(name);
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

std::optional<bool> Fields::flag(const std::string& name) const {
  const json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_boolean()) refuse(name, "must be true or false");
  return value->get<bool>();
}

std::optional<int> Fields::integer(const std::string& name, int least, int most) const {
  const json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!is_integer_between(*value, least, most)) {
    refuse(name, fmt::format("must be an integer from {} to {}", least, most));
  }
  return value->get<int>();
}

std::optional<float> Fields::number(const std::string& name, float least, float most) const {
  const json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!is_between(*value, least, most))
    refuse(name, fmt::format("must be a number from {} to {}", least, most));
  return value->get<float>();
}

std::optional<std::string> Fields::text(const std::string& name) const {
  const json* value = find(name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) refuse(name, "must be a string");
  return value->get<std::string>();
}

Fields Fields::object(const std::string& name) const {
  static const json empty = json::object();
  const json* value = find(name);
  if (value != nullptr && !value->is_object()) refuse(name, "must be an object");
  return Fields(value != nullptr ? *value : empty);
}

}  // namespace ballast
