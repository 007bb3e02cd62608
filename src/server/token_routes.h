#pragma once

#include <nlohmann/json_fwd.hpp>

#include "server/served_model.h"

// /tokenize and /detokenize, as in vLLM. Each takes a request's body and returns the reply's.
namespace ballast {

nlohmann::json tokenize(std::string_view body, const ServedModel& model);
nlohmann::json detokenize(std::string_view body, const ServedModel& model);

}  // namespace ballast
