#pragma once

#include "app/options.h"

namespace ballast {

// The JSON of --eplb-config, with FastDeploy's keys and vLLM's.
void read_eplb_config(const std::string& text, EngineOptions& engine, FastDeployOptions& fastdeploy);

// Whether that JSON says what --enable-eplb would.
bool sets_enable_eplb(const std::string& text);

}  // namespace ballast
