#include "server/tools.h"

#include <nlohmann/json.hpp>
#include <set>

#include "server/api_error.h"
#include "server/limits.h"

namespace ballast {
namespace {

using nlohmann::json;

// A name is written into the model's markup, so it may hold none.
bool is_name(const json& name) {
  const auto* text = name.get_ptr<const std::string*>();
  return text != nullptr && !text->empty() && text->size() <= 128 &&
         std::ranges::all_of(*text, [](unsigned char byte) {
           return std::isalnum(byte) != 0 || byte >= 0x80 ||
                  std::string_view("_-.:/").find(char(byte)) != std::string_view::npos;
         });
}

const json& member(const json& object, const char* key) {
  static const json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

// The function of a tool or of a tool_choice, or null.
const json& function_of(const json& tool) {
  static const json none;
  const json& function = member(tool, "function");
  return member(tool, "type") == "function" && is_name(member(function, "name")) ? function : none;
}

// The JSON types that a schema allows, as far as they are plain to see.
void add_types(const json& schema, const json& root, int depth, std::set<std::string>& types) {
  const size_t before = types.size();
  for (const json& type : member(schema, "type"))
    types.insert(type.is_string() ? type.get<std::string>() : "");
  if (const json& values = member(schema, "enum"); values.is_array() && !values.empty())
    types.insert({values.front().type_name(), values.back().type_name()});
  if (depth == 0 || types.size() != before) return;
  for (const char* key : {"anyOf", "oneOf"}) {
    for (const json& option : member(schema, key)) add_types(option, root, std::min(depth - 1, 1), types);
  }
  if (const auto* path = member(schema, "$ref").get_ptr<const std::string*>())
    add_types(member(member(root, "$defs"), path->substr(path->rfind('/') + 1).c_str()), root, 0, types);
}

TextParameters read_functions(const json& tools) {
  if (!tools.is_array() || tools.size() > kMaxTools)
    refuse("tools", fmt::format("must be a list of up to {} functions", kMaxTools));
  TextParameters functions;
  for (const json& tool : tools) {
    const json& function = function_of(tool);
    const json& parameters = member(function, "parameters");
    if (!function.contains("name") || !(parameters.is_object() || parameters.is_null())) {
      refuse("tools",
             R"(must each be like {"type": "function", "function": {"name": NAME, "parameters": SCHEMA}}, )"
             "with a name of up to 128 letters, digits and _-.:/");
    }
    const auto [entry, is_new] = functions.try_emplace(function["name"]);
    if (!is_new) refuse("tools", fmt::format("has {} twice", entry->first));
    for (const auto& [key, schema] : member(parameters, "properties").items()) {
      std::set<std::string> types;
      add_types(schema, parameters, 2, types);
      const TextKind kind = types.erase("null") != 0 ? TextKind::unless_null : TextKind::always;
      if (types == std::set<std::string>{"string"}) entry->second[key] = kind;
    }
  }
  return functions;
}

}  // namespace

Tools read_tools(const Fields& fields, const OutputFormat& format) {
  const json* const given = fields.find("tools");
  Tools tools{.only_one_call = !fields.flag("parallel_tool_calls").value_or(true),
              .text_parameters = given != nullptr ? read_functions(*given) : TextParameters()};
  const auto is_strict = [](const json& tool) { return member(function_of(tool), "strict") == true; };
  tools.any_strict = given != nullptr && std::ranges::any_of(*given, is_strict);
  const json* const choice = fields.find("tool_choice");
  if (choice == nullptr || *choice == "auto") {
    if (!tools.text_parameters.empty()) tools.use = Tools::Use::optional;
  } else if (*choice != "none") {
    tools.use = Tools::Use::required;
    if (*choice != "required") {
      if (!function_of(*choice).contains("name"))
        refuse("tool_choice",
               R"(must be "none", "auto", "required" or {"type": "function", "function": {"name": NAME}})");
      tools.only = function_of(*choice)["name"];
      tools.only_one_call = true;
    }
    if (tools.only.empty() ? tools.text_parameters.empty() : !tools.text_parameters.contains(tools.only))
      refuse("tool_choice", "asks for a function that is not in 'tools'");
  }
  if (tools.use != Tools::Use::none && format.calls == nullptr) {
    refuse("tools",
           "cannot be used: the chat template has no tool calls in a known format. If the model was "
           "trained on one, name it with --tool-call-parser");
  }
  return tools;
}

}  // namespace ballast
