#pragma once

#include "app/options.h"

namespace ballast {

// Prints what a checkpoint or a bare config.json is, its faults and its memory plan, and reads no weights.
// Returns the exit status, which is 1 if there are faults.
int inspect(const EngineOptions& options, bool as_json);

// A bare config.json, be it given itself or as a folder without weights, or else what resolve_model() finds.
std::string resolve_model_or_config(const std::string& name, bool with_weights);

}  // namespace ballast
