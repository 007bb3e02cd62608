#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "backends/cuda/kernels/launches.h"
#include "program/backend.h"

namespace ballast::cuda {

using ExpertMatrices = std::array<Matrix, 3>;  // by ExpertPart

// Where everything lies in a rank's one allocation. Nothing moves later, so no graph goes out of date.
struct MemoryMap {
  static constexpr size_t kArrivals = std::max(GemmArguments::kMostSpreadBlocks, Attention::kMostSpreadWarps);

  // With a null base, only the sizes mean anything.
  MemoryMap(const Program& program, const WeightSource& weights, const Capacity& capacity, std::byte* base);

  // `narrow`, for rows of this width.
  Rows<Bf16> narrow_of(int width) const { return {narrow.data, padded(width)}; }

  size_t bytes = 0;
  Footprint footprint;

  std::vector<Matrix> matrices;
  std::vector<float*> vectors;
  float* frequencies;
  size_t dense_product_count;
  Product* dense_products;

  std::vector<Rows<float>> buffers;
  Rows<Bf16> narrow;  // the inputs of the next product
  Rows<Bf16> hidden;
  Rows<float> spare;  // for KeepOutputs
  Rows<float> latent_queries;
  Rows<float> latent_outputs;
  Rows<float> router_logits;
  Rows<float> logits;
  Token* tokens;
  std::byte* step;
  size_t step_bytes;
  float* partials;
  int* arrivals;

  // Of one round of dispatch, which has the tokens of all ranks.
  int round_rows;
  Label* chosen;
  float* weights;
  Label* labels;
  Rows<Bf16> gathered;
  Rows<Bf16> expert_hidden;
  Rows<Bf16> computed;
  Rows<Bf16> returned;
  ExpertJob* jobs;
  int* job_count;
  int* input_rows;
  int* output_rows;
  int* first_rows;      // of each rank, and the end
  int* first_returned;  // of each rank
  int* traffic;         // the labels sent to each rank, then those received from each

  int* slot_table;             // [layer][expert]
  int16_t* lots;               // [layer][expert][lot]
  unsigned long long* counts;  // [layer][expert], then the two efforts
  size_t count_bytes;
  std::array<Product*, 2> expert_products;  // by slot: gate and up, and down
  std::byte* slots;
  size_t slot_bytes = 0;

  std::byte* pages;
  std::vector<CacheView> caches;
};

// Float16 is widened, since the tensor cores would need float16 activations for it.
Matrix describe(const MatrixRef& matrix, const WeightSource& weights, std::byte* data = nullptr);

}  // namespace ballast::cuda
