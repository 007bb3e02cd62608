#pragma once

#include <string>

#include "server/fields.h"
#include "text/call_parser.h"

namespace ballast {

// A chat request's `tools`, `tool_choice` and `parallel_tool_calls`.
struct Tools {
  enum class Use { none, optional, required };

  Use use = Use::none;
  std::string only;  // the one that must be called
  bool only_one_call = false;
  bool any_strict = false;
  TextParameters text_parameters;
};

Tools read_tools(const Fields& fields, const OutputFormat& format);

}  // namespace ballast
