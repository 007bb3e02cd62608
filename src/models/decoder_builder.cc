#include <fmt/format.h>

#include <functional>
#include <map>
#include <string>

#include "models/decoder.h"

namespace ballast {
namespace {

template <class Id, class Item>
Id append(std::vector<Item>& items, Item item) {
  items.push_back(std::move(item));
  return static_cast<Id>(items.size() - 1);
}

class Builder {
 public:
  explicit Builder(const Decoder& decoder)
      : decoder_(decoder),
        residual_(buffer("residual", decoder.width)),
        normed_(buffer("normed", decoder.width)),
        branch_(buffer("branch", decoder.width)) {}

  Program build() {
    const MatrixId embeddings = exact_matrix("model.embed_tokens", decoder_.vocabulary);
    emit(op::Embed{embeddings, decoder_.embedding_scale, residual_});
    for (int layer = 0; layer < decoder_.layers; ++layer) add_layer(layer);

    norm("model.norm", residual_, normed_);
    const Projection head{
        decoder_.tied_embeddings ? embeddings : exact_matrix("lm_head", decoder_.vocabulary),
        bias("lm_head", decoder_.vocabulary, decoder_.head_bias)};
    emit(op::Logits{normed_, head, decoder_.logit_scale});

    program_.rope = decoder_.rope;
    program_.experts_per_token = program_.expert_layers.empty() ? 0 : decoder_.experts.per_token;
    program_.vocabulary = decoder_.vocabulary;
    program_.context_length = decoder_.context_length;
    return std::move(program_);
  }

 private:
  void add_layer(int layer) {
    const std::string prefix = fmt::format("model.layers.{}.", layer);
    const std::string attention = prefix + "self_attn.";
    const std::string mlp = prefix + "mlp.";

    norm(prefix + "input_layernorm", residual_, normed_);
    const bool last = layer == decoder_.layers - 1;
    const BufferId attended =
        decoder_.attention.latent ? latent_attention(attention, last) : grouped_attention(attention, last);
    emit(op::Linear{attended,
                    {target(attention + "o_proj", attended, branch_, decoder_.attention.output_bias)}});
    add_branch(branch_);

    norm(prefix + "post_attention_layernorm", residual_, normed_);
    if (!decoder_.experts.layers.contains(layer)) {
      ffn(mlp, decoder_.ffn_width, branch_);
      return add_branch(branch_);
    }
    emit(op::Experts{normed_, route(mlp, layer), branch_});
    const auto shared = decoder_.experts.shared_width > 0 ? std::optional(shared_experts(mlp)) : std::nullopt;
    emit(op::AwaitExperts{});
    add_branch(branch_);
    if (shared) add_branch(*shared);
  }

  // Projects a layer's input and fills its cache. Past the last layer's cache, only the tokens that need
  // logits go on, so its queries wait until then. Elsewhere they share the keys' pass over the input.
  void project_and_remember(op::Linear::Target queries, std::vector<op::Linear::Target> cached, bool last,
                            const std::function<void()>& remember) {
    if (!last) cached.insert(cached.begin(), queries);
    emit(op::Linear{normed_, std::move(cached)});
    remember();
    if (!last) return;
    emit(op::KeepOutputs{{residual_, normed_}});
    emit(op::Linear{normed_, {queries}});
  }

  BufferId grouped_attention(const std::string& prefix, bool last) {
    const AttentionSpec& spec = decoder_.attention;
    const BufferId queries = buffer("queries", spec.heads * spec.head_width);
    const BufferId keys = buffer("keys", spec.key_heads * spec.head_width);
    const BufferId values = buffer("values", spec.key_heads * spec.head_width);
    const BufferId attended = buffer("attended", spec.heads * spec.head_width);
    const auto cache = append<CacheId>(program_.caches, {spec.key_heads, spec.head_width, spec.head_width});

    const auto position = [&](const char* norm_name, BufferId rows) {
      if (spec.qk_norm != AttentionSpec::QkNorm::none) {
        const int run =
            spec.qk_norm == AttentionSpec::QkNorm::per_head ? spec.head_width : program_.width(rows);
        emit(op::Norm{rows, vector(prefix + norm_name + ".weight", run), decoder_.norm_epsilon, rows});
      }
      if (spec.clip) emit(op::Clip{rows, *spec.clip});
      emit(op::Rotate{rows, spec.head_width, 0});
    };
    const op::Linear::Target query_target = target(prefix + "q_proj", normed_, queries, spec.input_bias);
    project_and_remember(query_target,
                         {target(prefix + "k_proj", normed_, keys, spec.input_bias),
                          target(prefix + "v_proj", normed_, values, spec.input_bias)},
                         last, [&] {
                           position("k_norm", keys);
                           if (spec.clip) emit(op::Clip{values, *spec.clip});
                           emit(op::Remember{keys, values, cache});
                         });
    position("q_norm", queries);
    emit(op::Attention{queries, cache, spec.scale, attended});
    return attended;
  }

  BufferId latent_attention(const std::string& prefix, bool last) {
    const AttentionSpec& spec = decoder_.attention;
    const AttentionSpec::Latent& latent = *spec.latent;
    const BufferId queries = buffer("queries", spec.heads * spec.head_width);
    const BufferId latents = buffer("latents", latent.width);
    const BufferId keys = buffer("rotated keys", latent.rotated_width);
    const BufferId attended = buffer("attended", spec.heads * latent.value_width);
    const BufferId compressed =
        latent.query_width ? buffer("compressed queries", *latent.query_width) : queries;
    const auto cache = append<CacheId>(program_.caches, {1, latent.width + latent.rotated_width, 0});

    const op::Linear::Target query_target =
        latent.query_width ? target(prefix + "q_a_proj", normed_, compressed, spec.input_bias)
                           : target(prefix + "q_proj", normed_, queries, false);
    project_and_remember(query_target,
                         {target(prefix + "kv_a_proj_latent", normed_, latents, spec.input_bias),
                          target(prefix + "kv_a_proj_key", normed_, keys, spec.input_bias)},
                         last, [&] {
                           norm(prefix + "kv_a_layernorm", latents, latents, latent.norm_epsilon);
                           emit(op::Rotate{keys, latent.rotated_width, 0});
                           emit(op::Remember{latents, keys, cache});
                         });
    if (latent.query_width) {
      norm(prefix + "q_a_layernorm", compressed, compressed, latent.norm_epsilon);
      emit(op::Linear{compressed, {target(prefix + "q_b_proj", compressed, queries, false)}});
    }
    emit(op::Rotate{queries, spec.head_width, spec.head_width - latent.rotated_width});
    emit(
        op::LatentAttention{queries, latent_heads(prefix + "kv_b_proj.weight"), cache, spec.scale, attended});
    return attended;
  }

  // For each head, the tensor has the rows that make its unrotated key and then those that make its value.
  std::vector<op::LatentAttention::Head> latent_heads(const std::string& tensor) {
    const AttentionSpec& spec = decoder_.attention;
    const AttentionSpec::Latent& latent = *spec.latent;
    const int unrotated = spec.head_width - latent.rotated_width;
    const int head_rows = unrotated + latent.value_width;
    const int rows = spec.heads * head_rows;
    std::vector<op::LatentAttention::Head> heads;
    for (int first = 0; first < rows; first += head_rows) {
      heads.push_back({matrix({tensor, latent.width, unrotated, true, MatrixRef::Cut{rows, first, true}}),
                       matrix({tensor, latent.value_width, latent.width, true,
                               MatrixRef::Cut{rows, first + unrotated}})});
    }
    return heads;
  }

  ExpertLayerId route(const std::string& prefix, int layer) {
    const ExpertsSpec& spec = decoder_.experts;
    ExpertLayer experts{.layer = static_cast<LayerId>(layer)};
    for (int expert = 0; expert < spec.count; ++expert) {
      const std::string name = fmt::format("{}experts.{}.", prefix, expert);
      experts.experts.push_back({MatrixRef{name + "gate_proj.weight", spec.width, decoder_.width},
                                 MatrixRef{name + "up_proj.weight", spec.width, decoder_.width},
                                 MatrixRef{name + "down_proj.weight", decoder_.width, spec.width}});
    }
    const auto id = append<ExpertLayerId>(program_.expert_layers, std::move(experts));
    op::Route choice{.input = normed_,
                     .router = exact_matrix(prefix + "gate", spec.count),
                     .routing = spec.routing,
                     .layer = id};
    if (spec.choice_bias) choice.choice_bias = vector(prefix + "gate.e_score_correction_bias", spec.count);
    emit(choice);
    return id;
  }

  BufferId shared_experts(const std::string& prefix) {
    const ExpertsSpec& spec = decoder_.experts;
    const BufferId output = buffer("shared experts", decoder_.width);
    ffn(prefix + (spec.shared_gate ? "shared_expert." : "shared_experts."), spec.shared_width, output);
    if (spec.shared_gate) {
      const BufferId gate = buffer("shared gate", 1);
      emit(op::Linear{normed_, {{{exact_matrix(prefix + "shared_expert_gate", 1)}, gate}}});
      emit(op::Gate{output, gate});
    }
    return output;
  }

  void ffn(const std::string& prefix, int width, BufferId output) {
    emit(op::GatedFfn{normed_, projection(prefix + "gate_proj", width, decoder_.width, decoder_.ffn_bias),
                      projection(prefix + "up_proj", width, decoder_.width, decoder_.ffn_bias),
                      projection(prefix + "down_proj", decoder_.width, width, decoder_.ffn_bias), output});
  }

  void add_branch(BufferId branch) { emit(op::Add{branch, decoder_.residual_scale, residual_}); }

  void norm(const std::string& module, BufferId input, BufferId output, std::optional<float> epsilon = {}) {
    emit(op::Norm{input, vector(module + ".weight", program_.width(input)),
                  epsilon.value_or(decoder_.norm_epsilon), output});
  }

  op::Linear::Target target(const std::string& module, BufferId input, BufferId output, bool biased) {
    return {projection(module, program_.width(output), program_.width(input), biased), output};
  }

  Projection projection(const std::string& module, int rows, int columns, bool biased) {
    return {matrix({module + ".weight", rows, columns}), bias(module, rows, biased)};
  }

  std::optional<VectorId> bias(const std::string& module, int size, bool present) {
    return present ? std::optional(vector(module + ".bias", size)) : std::nullopt;
  }

  // As wide as the model, and never quantized at load.
  MatrixId exact_matrix(const std::string& module, int rows) {
    return matrix({module + ".weight", rows, decoder_.width, false});
  }

  MatrixId matrix(MatrixRef reference) { return append<MatrixId>(program_.matrices, std::move(reference)); }
  VectorId vector(const std::string& name, int size) {
    return append<VectorId>(program_.vectors, {name, size});
  }
  void emit(Op op) { program_.ops.push_back(std::move(op)); }

  // All layers share the buffer of a role.
  BufferId buffer(std::string_view role, int width) {
    if (!buffers_.contains(role)) buffers_[role] = append<BufferId>(program_.buffer_widths, width);
    return buffers_[role];
  }

  const Decoder& decoder_;
  Program program_;
  std::map<std::string_view, BufferId> buffers_;
  BufferId residual_;
  BufferId normed_;
  BufferId branch_;  // what attention or an FFN adds to the residual
};

}  // namespace

Program build_program(const Decoder& decoder) { return Builder(decoder).build(); }

}  // namespace ballast
