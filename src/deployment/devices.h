#pragma once

#include <filesystem>

#include "cluster/rank_setup.h"
#include "deployment/options.h"
#include "models/model.h"

// The one place that picks a model's source and a back end.
namespace ballast {

ModelChoice choose_model(const EngineOptions& options, const std::filesystem::path& path);

Quantization quantization_of(const ModelChoice& choice);
Model open_model(const ModelChoice& choice);
uint64_t hash_config(const ModelChoice& choice);

Footprint footprint(const ModelChoice& choice, const Model& model, const Capacity& capacity);
std::unique_ptr<Backend> make_backend(const ModelChoice& choice, const BackendSetup& setup);

// Such as "cpu (AVX2)".
std::string device_name(const ModelChoice& choice);
// A line for each back end, with what it would use on this host.
std::string describe_devices();

}  // namespace ballast
