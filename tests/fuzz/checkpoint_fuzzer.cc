// Opens a checkpoint made of the input's three parts, which zero bytes separate: config.json, the header of a
// shard, and an optional index. If that has no fault, it reads some of the weights.

#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/log.h"
#include "models/model.h"

namespace ballast {
namespace {

constexpr uint64_t kDataBytes = 8 << 20;  // of zeros, which take no room

void write_checkpoint(const std::string& input, const std::filesystem::path& folder) {
  std::array<std::string, 3> parts;
  std::istringstream stream(input);
  for (std::string& part : parts) std::getline(stream, part, '\0');
  const auto& [config, header, index] = parts;

  remove_all(folder);
  create_directory(folder);
  std::ofstream(folder / "config.json") << config;
  if (!index.empty()) std::ofstream(folder / "model.safetensors.index.json") << index;
  const auto shard = folder / (index.empty() ? "model.safetensors" : "shard");
  const uint64_t length = header.size();
  std::ofstream(shard).write(reinterpret_cast<const char*>(&length), sizeof length) << header;
  resize_file(shard, sizeof length + length + kDataBytes);
}

void read_last_tile(const WeightSource& weights, const MatrixRef& matrix) {
  Tile tile;
  weights.read(matrix, weights.tile_count(matrix) - 1, tile);
  weights.convert(matrix, tile);
  if (tile.dtype != weights.dtype(matrix) || tile.value(tile.rows - 1, tile.columns - 1) != 0) std::abort();
}

void check(const std::string& input) {
  const std::filesystem::path folder = "checkpoint";
  write_checkpoint(input, folder);
  const auto quantization = input.size() % 2 == 0 ? Quantization::as_stored : Quantization::block_wise_fp8;
  const Inspection inspection = inspect_model(folder, quantization);
  for (const std::string& fault : inspection.faults) {
    if (fault != printable(fault)) std::abort();
  }
  if (!inspection.faults.empty()) return;

  const Model& model = inspection.model;
  for (const VectorRef& vector : model.program.vectors) model.weights->read(vector);
  for (const MatrixRef& matrix : model.program.matrices) read_last_tile(*model.weights, matrix);
  for (const ExpertLayer& layer : model.program.expert_layers) {
    for (const MatrixRef& matrix : layer.experts.back()) read_last_tile(*model.weights, matrix);
  }
}

}  // namespace
}  // namespace ballast

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ballast::check({data, data + size});
  return 0;
}
