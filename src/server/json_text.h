#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace ballast {

// The object in a request's body. An empty body is an empty object. Throws Error for anything else.
nlohmann::json parse_body(std::string_view body);

// Both replace bytes that are not UTF-8.
std::string json_text(const nlohmann::json& value);
std::string json_string(std::string_view text);

// Adds to the inside of a list or object that is being written as text.
inline void append_item(std::string& items, std::string_view item) {
  if (!items.empty()) items += ',';
  items += item;
}

}  // namespace ballast
