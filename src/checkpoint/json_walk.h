#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace ballast {

struct JsonObject {};
struct JsonArray {};

// std::monostate stands for the values that no header needs: null, booleans, negatives and fractions.
using JsonValue = std::variant<std::monostate, uint64_t, std::string_view, JsonObject, JsonArray>;

// The keys that lead to a value. An array's elements have an empty key.
using JsonPath = std::span<const std::string>;

// Visits each value of a JSON object, parents first, without building a tree. Throws Error, naming `file`,
// on bad syntax or deep nesting.
void walk_json(std::string_view text, std::string_view file,
               const std::function<void(JsonPath, const JsonValue&)>& visit);

}  // namespace ballast
