#include "deployment/devices.h"

#include <fmt/ranges.h>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/kernels/processor.h"
#include "backends/cuda/cuda_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"

namespace ballast {

ModelChoice choose_model(const EngineOptions& options, const std::filesystem::path& path) {
  using enum ModelChoice::Device;
  ModelChoice choice{.path = path,
                     .to_fp8 = options.quantization == "block_wise_fp8",
                     .integers = options.quantization == "w8a8"   ? IntegerWeights::int8
                                 : options.quantization == "w4a8" ? IntegerWeights::int4
                                                                  : IntegerWeights::none,
                     .device = options.device == "reference" ? reference
                               : options.device == "cuda"    ? cuda
                                                             : cpu};
  if (choice.device != cpu && choice.integers != IntegerWeights::none) {
    fail("--device {} computes in {}, and has no --quantization {}", options.device,
         choice.device == cuda ? "bfloat16" : "float32", options.quantization);
  }
  return choice;
}

Quantization quantization_of(const ModelChoice& choice) {
  return choice.to_fp8 ? Quantization::block_wise_fp8 : Quantization::as_stored;
}

Model open_model(const ModelChoice& choice) {
  return std::filesystem::is_directory(choice.path) ? open_model(choice.path, quantization_of(choice))
                                                    : random_model(choice.path, quantization_of(choice));
}

uint64_t hash_config(const ModelChoice& choice) {
  const std::filesystem::path path = choice.path;
  return hash_text(File(is_directory(path) ? path / "config.json" : path).read_all(UINT64_MAX));
}

Footprint footprint(const ModelChoice& choice, const Model& model, const Capacity& capacity) {
  if (choice.device == ModelChoice::Device::cuda)
    return cuda::footprint(model.program, *model.weights, capacity);
  return choice.device == ModelChoice::Device::reference
             ? reference::footprint(model.program, capacity)
             : cpu::footprint(model.program, *model.weights, capacity, choice.integers);
}

std::unique_ptr<Backend> make_backend(const ModelChoice& choice, const BackendSetup& setup) {
  if (choice.device == ModelChoice::Device::cuda) return cuda::make_backend(setup);
  if (choice.device == ModelChoice::Device::reference) return reference::make_backend(setup);
  cpu::use_instruction_set(choice.instruction_set);
  return cpu::make_backend(setup);
}

std::string describe_devices() {
  std::vector<std::string> gpus;
  try {
    for (const Gpu& gpu : cuda::list_gpus()) gpus.push_back(gpu.name);
  } catch (const Error& error) {
    gpus = {error.what()};
  }
  return fmt::format("cpu: {}\ncuda: {}", cpu::instruction_sets().front(), fmt::join(gpus, ", "));
}

std::string device_name(const ModelChoice& choice) {
  if (choice.device == ModelChoice::Device::cuda) return "cuda";
  return choice.device == ModelChoice::Device::reference ? "reference"
                                                         : fmt::format("cpu ({})", choice.instruction_set);
}

}  // namespace ballast
