#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "base/ids.h"

// The operations that a model is made of. backends/reference defines what each one computes.
namespace ballast {

// Positions in the lists of a Program.
enum class BufferId : int32_t {};
enum class MatrixId : int32_t {};
enum class VectorId : int32_t {};
enum class CacheId : int32_t {};
enum class ExpertLayerId : int32_t {};

struct Projection {
  MatrixId weight;
  std::optional<VectorId> bias;
};

namespace op {

struct Embed {
  MatrixId table;
  float scale = 1;
  BufferId output;
};

// RMS norm over each run of a row that is as long as `weight`: the whole row, or a head. May work in place.
struct Norm {
  BufferId input;
  VectorId weight;
  float epsilon = 0;
  BufferId output;
};

// Several projections of one input.
struct Linear {
  struct Target {
    Projection projection;
    BufferId output;
  };
  BufferId input;
  std::vector<Target> targets;
};

// sum += scale * input
struct Add {
  BufferId input;
  float scale = 1;
  BufferId sum;
};

// Clamps to [-limit, limit].
struct Clip {
  BufferId values;
  float limit = 0;
};

// values *= sigmoid(gate), where `gate` is one wide.
struct Gate {
  BufferId values;
  BufferId gate;
};

// Applies the program's Rope to each head, from the head's element `first` on.
struct Rotate {
  BufferId values;
  int head_width = 0;
  int first = 0;
};

// Appends each token to a cache. Each head's entry is its part of `keys`, then its part of `rest`: the value,
// or in a latent cache the rotated end of the key.
struct Remember {
  BufferId keys;
  BufferId rest;
  CacheId cache;
};

// Causal grouped-query attention. The cache gives the shape of the keys and values.
struct Attention {
  BufferId queries;
  CacheId cache;
  float scale = 1;
  BufferId output;
};

// Causal attention over a compressed cache, in which all heads share one latent and one rotated key.
struct LatentAttention {
  struct Head {
    MatrixId absorb;  // [latent, unrotated]: takes the query's unrotated part into the latent's space
    MatrixId expand;  // [value, latent]: takes the attended latent to the head's output
  };
  BufferId queries;  // for each head, the unrotated part and then the rotated part
  std::vector<Head> heads;
  CacheId cache;
  float scale = 1;
  BufferId output;
};

// down(silu(gate(input)) * up(input))
struct GatedFfn {
  BufferId input;
  Projection gate;
  Projection up;
  Projection down;
  BufferId output;
};

// How a token's router logits become experts and weights.
struct Routing {
  enum class Scoring { softmax, sigmoid };

  // Experts are chosen within the `chosen` best of `count` equal groups. A group is worth the sum of its
  // `scored` best experts.
  struct Groups {
    int count = 1;
    int chosen = 1;
    int scored = 1;
  };

  Scoring scoring = Scoring::softmax;
  Groups groups;
  bool normalize = true;  // weight = score / max(sum of the chosen scores, least_sum)
  float least_sum = 1e-20F;
  float scale = 1;  // of the weights, after normalizing
};

// Chooses each token's experts, in float32, for the next Experts op, and counts them.
struct Route {
  BufferId input;
  MatrixId router;
  std::optional<VectorId> choice_bias;  // added to the scores for choosing, but not to the weights
  Routing routing;
  ExpertLayerId layer;
};

// Sends each token to the ranks of its experts, and sums their weighted results in the order chosen.
// `output` is complete only after the next AwaitExperts. The ops in between run while the results travel.
struct Experts {
  BufferId input;
  ExpertLayerId layer;
  BufferId output;
};
struct AwaitExperts {};

// Drops the tokens that need no logits, from `buffers` and from all later ops. It comes once, after the last
// Remember, since nothing beyond that reaches a cache.
struct KeepOutputs {
  std::vector<BufferId> buffers;
};

struct Logits {
  BufferId input;
  Projection head;
  float scale = 1;
};

}  // namespace op

using Op = std::variant<op::Embed, op::Norm, op::Linear, op::Add, op::Clip, op::Gate, op::Rotate,
                        op::Remember, op::Attention, op::LatentAttention, op::GatedFfn, op::Route,
                        op::Experts, op::AwaitExperts, op::KeepOutputs, op::Logits>;

}  // namespace ballast
