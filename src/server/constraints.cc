#include "server/constraints.h"

#include <nlohmann/json.hpp>

#include "server/api_error.h"
#include "server/json_text.h"
#include "server/limits.h"

namespace ballast {
namespace {

using nlohmann::json;
using enum Constraint::Kind;

void check_size(const std::string& name, const json& value) {
  if (json_text(value).size() > kMaxSchemaBytes)
    refuse(name, fmt::format("is larger than {} KiB", kMaxSchemaBytes >> 10));
}

NamedConstraint checked(Constraint::Kind kind, std::vector<std::string> path, const json& value) {
  const std::string name = path.front();
  check_size(name, value);
  if (kind == schema && value.is_string()) {
    try {
      parse_body(value.get_ref<const std::string&>());
    } catch (const Error&) {
      refuse(name, "holds text that is not a JSON schema");
    }
  } else if (kind == schema && !value.is_object()) {
    refuse(name, "needs a JSON schema");
  }
  if (kind == regex && !value.is_string()) refuse(name, "needs a regular expression");
  if (kind == choice && (!value.is_array() || value.empty() || !std::ranges::all_of(value, &json::is_string)))
    refuse(name, "needs a list of strings");
  return {{kind, std::move(path)}, name};
}

void add_response_format(const Fields& fields, std::vector<NamedConstraint>& found) {
  if (fields.find("response_format") == nullptr) return;
  const Fields format = fields.object("response_format");
  const json* const type = format.find("type");
  if (type != nullptr && *type == "text") return;
  if (type == nullptr || (*type != "json_object" && *type != "json_schema"))
    refuse("response_format", "must have the type text, json_object or json_schema");
  if (*type == "json_object") return found.push_back({{any_object}, "response_format"});
  const json* const given = format.object("json_schema").find("schema");
  found.push_back(
      checked(schema, {"response_format", "json_schema", "schema"}, given != nullptr ? *given : json()));
}

// vLLM's older names, and its newer ones.
void add_guides(const Fields& fields, std::vector<NamedConstraint>& found) {
  const Fields outputs = fields.object("structured_outputs");
  const size_t before = found.size();
  for (const auto& [kind, name] :
       {std::pair<Constraint::Kind, std::string>(schema, "json"), {regex, "regex"}, {choice, "choice"}}) {
    if (const json* value = outputs.find(name))
      found.push_back(checked(kind, {"structured_outputs", name}, *value));
  }
  if (const json* all = fields.find("structured_outputs")) {
    const auto is_set = [](const json& value) { return !value.is_null() && value != false; };
    if (std::cmp_not_equal(std::ranges::count_if(*all, is_set), found.size() - before))
      refuse("structured_outputs", "supports only json, regex and choice");
  }
  for (const auto& [kind, name] :
       {std::pair(schema, "guided_json"), {regex, "guided_regex"}, {choice, "guided_choice"}}) {
    if (const json* value = fields.find(name)) found.push_back(checked(kind, {name}, *value));
  }
}

}  // namespace

std::optional<NamedConstraint> read_constraint(const Fields& fields, const Tools& tools,
                                               const OutputFormat& format) {
  std::vector<NamedConstraint> found;
  add_response_format(fields, found);
  add_guides(fields, found);
  if (found.size() > 1)
    refuse(found[1].parameter, fmt::format("cannot be used with '{}'", found[0].parameter));
  if (tools.use == Tools::Use::required) found = {{{calls}, "tools"}};
  if (tools.use == Tools::Use::optional && tools.any_strict && found.empty())
    found = {{{text_then_calls}, "tools"}};
  if (found.empty()) return {};

  NamedConstraint& constraint = found.front();
  if (tools.use != Tools::Use::none) {
    check_size("tools", *fields.find("tools"));
    constraint.calls = &format.forced_calls();
    constraint.only_tool = tools.only;
    constraint.only_one_call = tools.only_one_call;
  }
  return constraint;
}

}  // namespace ballast
