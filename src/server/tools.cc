#include "server/tools.h"

#include <nlohmann/json.hpp>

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
      if (member(schema, "type") == "string") entry->second.insert(key);
    }
  }
  return functions;
}

}  // namespace

Tools read_tools(const Fields& fields, const OutputFormat& format) {
  const json* const given = fields.find("tools");
  Tools tools{.only_one_call = !fields.flag("parallel_tool_calls").value_or(true),
              .text_parameters = given != nullptr ? read_functions(*given) : TextParameters()};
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
