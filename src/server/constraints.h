#pragma once

#include "server/tools.h"
#include "text/grammar.h"

namespace ballast {

struct NamedConstraint : Constraint {
  std::string parameter;  // that asked for it
};

// From `response_format`, `guided_*`, `structured_outputs` and a `tool_choice` that forces a call.
std::optional<NamedConstraint> read_constraint(const Fields& fields, const Tools& tools,
                                               const OutputFormat& format);

}  // namespace ballast
