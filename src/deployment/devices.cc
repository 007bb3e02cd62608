#include "deployment/devices.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/kernels/processor.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"

namespace ballast {

ModelChoice choose_model(const EngineOptions& options, const std::filesystem::path& path) {
  if (options.device == "cuda") fail("--device cuda: this build has no CUDA back end; use cpu");
  ModelChoice choice{.path = path,
                     .to_fp8 = options.quantization == "block_wise_fp8",
                     .integers = options.quantization == "w8a8"   ? IntegerWeights::int8
                                 : options.quantization == "w4a8" ? IntegerWeights::int4
                                                                  : IntegerWeights::none,
                     .on_reference = options.device == "reference"};
  if (choice.on_reference && choice.integers != IntegerWeights::none) {
    fail("--device reference computes in float32, and has no --quantization {}", options.quantization);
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
  return choice.on_reference ? reference::footprint(model.program, capacity)
                             : cpu::footprint(model.program, *model.weights, capacity, choice.integers);
}

std::unique_ptr<Backend> make_backend(const ModelChoice& choice, const BackendSetup& setup) {
  if (choice.on_reference) return reference::make_backend(setup);
  cpu::use_instruction_set(choice.instruction_set);
  return cpu::make_backend(setup);
}

std::string device_name(const ModelChoice& choice) {
  return choice.on_reference ? "reference" : fmt::format("cpu ({})", choice.instruction_set);
}

}  // namespace ballast
