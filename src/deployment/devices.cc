#include "deployment/devices.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/kernels/processor.h"
#include "backends/cuda/cuda_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"

namespace ballast {
namespace {

using Device = ModelChoice::Device;

struct DeviceEntry {
  Device device;
  std::string_view name;
  std::string_view only_arithmetic;  // empty if it also has the integer formats
  std::unique_ptr<Backend> (*make_backend)(const BackendSetup&);
  Footprint (*footprint)(const Model&, const Capacity&, IntegerWeights);
};

constexpr std::array<DeviceEntry, 3> kDevices{{
    {Device::cpu, "cpu", "", cpu::make_backend,
     [](const Model& model, const Capacity& capacity, IntegerWeights integers) {
       return cpu::footprint(model.program, *model.weights, capacity, integers);
     }},
    {Device::cuda, "cuda", "bfloat16", cuda::make_backend,
     [](const Model& model, const Capacity& capacity, IntegerWeights) {
       return cuda::footprint(model.program, *model.weights, capacity);
     }},
    {Device::reference, "reference", "float32", reference::make_backend,
     [](const Model& model, const Capacity& capacity, IntegerWeights) {
       return reference::footprint(model.program, capacity);
     }},
}};

const DeviceEntry& device_of(const ModelChoice& choice) {
  return *std::ranges::find(kDevices, choice.device, &DeviceEntry::device);
}

}  // namespace

ModelChoice choose_model(const EngineOptions& options, const std::filesystem::path& path) {
  const auto named =
      std::ranges::find(kDevices, options.device == "auto" ? "cpu" : options.device, &DeviceEntry::name);
  if (named == kDevices.end()) fail("there is no device {:?}", options.device);
  ModelChoice choice{.path = path,
                     .to_fp8 = options.quantization == "block_wise_fp8",
                     .integers = options.quantization == "w8a8"   ? IntegerWeights::int8
                                 : options.quantization == "w4a8" ? IntegerWeights::int4
                                                                  : IntegerWeights::none,
                     .device = named->device};
  if (!named->only_arithmetic.empty() && choice.integers != IntegerWeights::none) {
    fail("--device {} computes in {}, and has no --quantization {}", named->name, named->only_arithmetic,
         options.quantization);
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
  return device_of(choice).footprint(model, capacity, choice.integers);
}

std::unique_ptr<Backend> make_backend(const ModelChoice& choice, const BackendSetup& setup) {
  if (choice.device == Device::cpu) cpu::use_instruction_set(choice.instruction_set);
  return device_of(choice).make_backend(setup);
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
  return choice.device == Device::cpu ? fmt::format("cpu ({})", choice.instruction_set)
                                      : std::string(device_of(choice).name);
}

}  // namespace ballast
