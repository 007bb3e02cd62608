#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/weights.h"
#include "checkpoint/quantization_config.h"
#include "checkpoint/tensor_table.h"

// Matches the parameters that a model needs with the tensors that a checkpoint has.
namespace ballast {

struct Needs {
  std::vector<const MatrixRef*> matrices;
  std::span<const VectorRef> vectors;
  int experts_per_layer = 0;
  std::vector<std::string> extras;  // parts of the names of tensors that this model does without
};

// A row-major array in a file: a tensor, or one expert's share of a stacked one.
struct StoredArray {
  const Tensor* tensor = nullptr;
  Dtype dtype = Dtype::f32;
  uint64_t begin = 0;
  int width = 0;
};

struct StoredMatrix {
  StoredArray values;
  int first_output = 0;     // of this matrix, among those that the tensor joins
  bool transposed = false;  // the values and their scales are [inputs, outputs]
  std::optional<StoredArray> scales;
  ScaleForm form = ScaleForm::block;

  // A Tile's scales cannot describe FP8 that is cut within a block, so that is multiplied out to float32.
  bool widened = false;
};

struct Binding {
  std::string dialect;
  boost::unordered_flat_map<std::string, StoredMatrix>
      matrices;  // by parameter; those with a fault are absent
  boost::unordered_flat_map<std::string, StoredArray> vectors;
};

// Records a fault for each parameter without a fitting tensor, and for each tensor without a use.
Binding bind_parameters(const Needs& needs, const TensorTable& table, const std::set<ScaleForm>& forms,
                        Faults& faults);

}  // namespace ballast
