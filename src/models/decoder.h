#pragma once

#include <optional>
#include <set>

#include "program/program.h"

// The pre-norm decoder that every family is a case of.
namespace ballast {

struct AttentionSpec {
  enum class QkNorm { none, per_head, whole };

  // Keys and values come from one compressed vector for each token.
  struct Latent {
    int width = 0;
    std::optional<int> query_width;  // queries are compressed too
    int rotated_width = 0;           // the end of each query and key head
    int value_width = 0;
    float norm_epsilon = 1e-6F;
  };

  int heads = 0;
  int key_heads = 0;
  int head_width = 0;
  float scale = 1;
  bool input_bias = false;
  bool output_bias = false;
  QkNorm qk_norm = QkNorm::none;
  std::optional<float> clip;  // of queries, keys and values
  std::optional<Latent> latent;
};

struct ExpertsSpec {
  std::set<int> layers;  // the others are dense
  int count = 0;
  int per_token = 0;
  int width = 0;
  op::Routing routing;
  bool choice_bias = false;
  int shared_width = 0;  // of an FFN that every token goes through as well
  bool shared_gate = false;
};

struct Decoder {
  int vocabulary = 0;
  int context_length = 0;
  int width = 0;
  int layers = 0;
  int prediction_layers = 0;  // for multi-token prediction: stored after the others, and not run
  float norm_epsilon = 0;
  Rope rope;
  AttentionSpec attention;
  int ffn_width = 0;
  bool ffn_bias = false;  // in dense layers and shared experts
  ExpertsSpec experts;
  bool tied_embeddings = false;
  bool head_bias = false;
  float embedding_scale = 1;
  float residual_scale = 1;
  float logit_scale = 1;
};

Program build_program(const Decoder& decoder);

}  // namespace ballast
