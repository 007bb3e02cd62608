#pragma once

#include <array>
#include <vector>

#include "base/ids.h"
#include "base/weights.h"
#include "program/ops.h"

namespace ballast {

// Rotary position embedding: pair i turns by position * inverse_frequencies[i].
struct Rope {
  std::vector<float> inverse_frequencies;
  float magnitude = 1;       // multiplies the cosine and sine
  bool interleaved = false;  // pair i is elements 2i and 2i + 1, rather than i and i + pairs
};

// What one attention layer keeps for each token.
struct CacheShape {
  int heads = 0;
  int key_width = 0;
  int value_width = 0;  // 0 for latent attention, whose values are the start of its keys
};

// The matrices of one expert, which computes down(silu(gate(x)) * up(x)).
enum class ExpertPart { gate, up, down };
using Expert = std::array<MatrixRef, 3>;

struct ExpertLayer {
  LayerId layer;
  std::vector<Expert> experts;
};

// A model as a flat list of ops. It says nothing of devices, ranks or weight formats.
// All expert layers have the same number of experts, of the same shape.
struct Program {
  std::vector<Op> ops;
  std::vector<int> buffer_widths;  // a buffer holds one float32 row for each token of a step
  std::vector<MatrixRef> matrices;
  std::vector<VectorRef> vectors;
  std::vector<CacheShape> caches;
  std::vector<ExpertLayer> expert_layers;
  Rope rope;
  int experts_per_token = 0;
  int vocabulary = 0;
  int context_length = 0;

  int width(BufferId buffer) const { return buffer_widths[index(buffer)]; }
  const MatrixRef& matrix(MatrixId id) const { return matrices[index(id)]; }
  int experts_per_layer() const;
  // An expert's gate, whose columns are the model's width and whose rows are the expert's. Empty if dense.
  MatrixRef expert_shape() const;
};

// Multiply-adds, for estimating how long a step will take.
struct Arithmetic {
  double per_token = 0;         // in the ops that every token goes through
  double per_output = 0;        // more, for a token that needs logits
  double in_experts = 0;        // the part of those two that routed experts do
  double per_attended_key = 0;  // for one token and one earlier token, over all layers
  double per_output_key = 0;    // more, if the token needs logits
};
Arithmetic count_arithmetic(const Program& program);

}  // namespace ballast
