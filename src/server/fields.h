#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

namespace ballast {

// Typed access to a request's parameters. A null counts as absent; a wrong value is refused by name.
class Fields {
 public:
  explicit Fields(const nlohmann::json& object) : object_(object) {}

  const nlohmann::json* find(const std::string& name) const;

  std::optional<bool> flag(const std::string& name) const;
  std::optional<int> integer(const std::string& name, int least, int most) const;
  std::optional<float> number(const std::string& name, float least, float most) const;
  std::optional<std::string> text(const std::string& name) const;
  // Empty if absent.
  Fields object(const std::string& name) const;

 private:
  const nlohmann::json& object_;
};

bool is_integer_between(const nlohmann::json& value, int least, int most);

}  // namespace ballast
