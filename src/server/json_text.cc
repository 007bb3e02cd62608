#include "server/json_text.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "server/limits.h"
#include "text/scanner.h"

namespace ballast {

nlohmann::json parse_body(std::string_view body) {
  if (body.empty()) return nlohmann::json::object();
  // The parser's own depth callback takes quadratic time on long arrays.
  if (nests_deeper_than(body, kMaxJsonDepth))
    fail("the body's JSON is nested more than {} deep", kMaxJsonDepth);
  try {
    nlohmann::json value = nlohmann::json::parse(body);
    if (!value.is_object()) fail("the body must be a JSON object");
    return value;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view reason = error.what();
    fail("the body is not valid JSON: {:.200}", reason.substr(reason.find(' ') + 1));
  }
}

std::string json_text(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string json_string(std::string_view text) { return json_text(text); }

}  // namespace ballast
