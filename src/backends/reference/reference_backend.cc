#include "backends/reference/reference_backend.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/host/host_backend.h"

namespace ballast::reference {
namespace {

using Values = std::span<float>;
using ConstValues = std::span<const float>;

struct Matrix {
  float* values = nullptr;
  size_t rows = 0;
  size_t columns = 0;

  Values operator[](size_t row) const { return {values + row * columns, columns}; }
};

size_t area(const MatrixRef& matrix) { return static_cast<size_t>(matrix.rows) * matrix.columns; }
size_t expert_bytes(const Program& program) { return 3 * area(program.expert_shape()) * sizeof(float); }

// A page is [layer][head][token][key, value].
size_t page_floats(const CacheShape& cache) {
  return static_cast<size_t>(cache.heads) * kPageTokens * (cache.key_width + cache.value_width);
}

TileSink sink_into(Matrix matrix) {
  return [matrix](const Tile& tile) {
    for (int row = 0; row < tile.rows; ++row) {
      for (int column = 0; column < tile.columns; ++column) {
        matrix[tile.first_row + row][tile.first_column + column] = tile.value(row, column);
      }
    }
  };
}

float dot(ConstValues left, ConstValues right) {
  return std::transform_reduce(left.begin(), left.end(), right.begin(), 0.0F);
}

float sigmoid(float value) { return 1 / (1 + std::exp(-value)); }

struct Affine {
  Matrix weight;
  ConstValues bias;

  float operator()(size_t output, const float* input) const {
    return dot(weight[output], {input, weight.columns}) + (bias.empty() ? 0 : bias[output]);
  }
  void apply(const float* input, float* output) const {
    for (size_t row = 0; row < weight.rows; ++row) output[row] = (*this)(row, input);
  }
};

void gated_ffn(const Affine& gate, const Affine& up, const Affine& down, const float* input, float* output) {
  std::vector<float> hidden(gate.weight.rows);
  for (size_t i = 0; i < hidden.size(); ++i) {
    const float gating = gate(i, input);
    hidden[i] = gating * sigmoid(gating) * up(i, input);
  }
  down.apply(hidden.data(), output);
}

class ReferenceBackend final : public HostBackend {
 public:
  explicit ReferenceBackend(const BackendSetup& setup) : HostBackend(setup, layout(setup.program)) {
    for (const MatrixRef& matrix : program_.matrices) matrices_.emplace_back(area(matrix));
    size_t offset = 0;
    for (const CacheShape& cache : program_.caches) {
      cache_offsets_.push_back(offset);
      offset += page_floats(cache);
    }
  }

  static Footprint footprint(const Program& program, const Capacity& capacity) {
    Footprint total = HostBackend::footprint(program, capacity, layout(program));
    for (const MatrixRef& matrix : program.matrices) total.dense += area(matrix) * sizeof(float);
    total.experts.assign(program.expert_layers.size(), expert_bytes(program));
    return total;
  }

  TileSink sink(MatrixId id) override { return sink_into(matrix(id)); }
  SlotId acquire(const Expert&) override { return slots_.acquire(expert_bytes(program_)); }
  TileSink sink(SlotId slot, ExpertPart part) override { return sink_into(matrix(slot, part)); }

 private:
  static Layout layout(const Program& program) {
    Layout layout{.result_width = program.expert_shape().columns};
    for (const CacheShape& cache : program.caches) layout.page_bytes += page_floats(cache) * sizeof(float);
    return layout;
  }

  Matrix matrix(MatrixId id) {
    return {matrices_[index(id)].data(), size_t(program_.matrix(id).rows),
            size_t(program_.matrix(id).columns)};
  }

  Matrix matrix(SlotId slot, ExpertPart part) const {
    const MatrixRef& shape = program_.expert_layers.front().experts.front()[index(part)];
    return {reinterpret_cast<float*>(slots_.data(slot)) + index(part) * area(shape), size_t(shape.rows),
            size_t(shape.columns)};
  }

  Affine affine(const Projection& projection) { return {matrix(projection.weight), vector(projection.bias)}; }

  // One head's key, followed by its value.
  float* cached(CacheId id, const StepBatch::Run& run, int position, size_t head) const {
    const CacheShape& cache = program_.caches[index(id)];
    return reinterpret_cast<float*>(page(run.pages[position / kPageTokens])) + cache_offsets_[index(id)] +
           (head * kPageTokens + position % kPageTokens) * (cache.key_width + cache.value_width);
  }

  // Calls work(run, row, position) for each token of the step.
  void for_tokens(const auto& work) const {
    for (const StepBatch::Run& run : runs_) {
      for_rows(run.rows, [&](size_t i) { work(run, run.first_row + i, run.first_position + int(i)); });
    }
  }

  // output = softmax(scale * query . keys) . values, over positions 0 to `last`.
  static void attend(ConstValues query, int last, float scale, const auto& key_at, size_t value_offset,
                     Values output) {
    std::vector<float> scores(last + 1);
    for (int at = 0; at <= last; ++at) scores[at] = scale * dot(query, {key_at(at), query.size()});
    const float highest = std::ranges::max(scores);
    float sum = 0;
    for (float& score : scores) sum += score = std::exp(score - highest);
    std::ranges::fill(output, 0.0F);
    for (int at = 0; at <= last; ++at) {
      const float* value = key_at(at) + value_offset;
      for (size_t i = 0; i < output.size(); ++i) output[i] += scores[at] / sum * value[i];
    }
  }

  void run_ops() override {
    for (const Op& op : program_.ops) std::visit([this](const auto& each) { this->execute(each); }, op);
  }

  using HostBackend::execute;

  void execute(const op::Embed& op) {
    for_rows(rows(), [&](size_t row) {
      std::ranges::transform(matrix(op.table)[batch_->tokens[row]], buffer(op.output)[row].begin(),
                             [&](float value) { return value * op.scale; });
    });
  }

  void execute(const op::Norm& op) {
    const ConstValues weight = vector(op.weight);
    for_rows(rows(), [&](size_t row) {
      for (size_t first = 0; first < buffer(op.input)[row].size(); first += weight.size()) {
        const ConstValues input = buffer(op.input)[row].subspan(first, weight.size());
        const float factor = 1 / std::sqrt(dot(input, input) / float(input.size()) + op.epsilon);
        for (size_t i = 0; i < input.size(); ++i)
          buffer(op.output)[row][first + i] = input[i] * factor * weight[i];
      }
    });
  }

  void project(BufferId input, const Affine& projection, const RowBuffer& output, float scale = 1) const {
    for_rows(projection.weight.rows, [&](size_t channel) {
      for (size_t row = 0; row < rows(); ++row) {
        output[row][channel] = projection(channel, buffer(input)[row].data()) * scale;
      }
    });
  }

  void execute(const op::Linear& op) {
    for (const auto& target : op.targets) project(op.input, affine(target.projection), buffer(target.output));
  }

  void execute(const op::Add& op) {
    for_rows(rows(), [&](size_t row) {
      const Values sum = buffer(op.sum)[row];
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += op.scale * buffer(op.input)[row][i];
    });
  }

  void execute(const op::Clip& op) {
    for_rows(rows(), [&](size_t row) {
      for (float& value : buffer(op.values)[row]) value = std::clamp(value, -op.limit, op.limit);
    });
  }

  void execute(const op::Gate& op) {
    for_rows(rows(), [&](size_t row) {
      for (float& value : buffer(op.values)[row]) value *= sigmoid(buffer(op.gate)[row][0]);
    });
  }

  void execute(const op::Rotate& op) {
    const size_t pairs = program_.rope.inverse_frequencies.size();
    const bool interleaved = program_.rope.interleaved;
    for_rows(rows(), [&](size_t row) {
      const Values values = buffer(op.values)[row];
      for (size_t first = op.first; first < values.size(); first += op.head_width) {
        for (size_t pair = 0; pair < pairs; ++pair) {
          float& x = values[first + (interleaved ? 2 * pair : pair)];
          float& y = values[first + (interleaved ? 2 * pair + 1 : pairs + pair)];
          const float cosine = turns_[row][pair];
          const float sine = turns_[row][pairs + pair];
          std::tie(x, y) = std::pair(x * cosine - y * sine, y * cosine + x * sine);
        }
      }
    });
  }

  void execute(const op::Remember& op) {
    const size_t heads = program_.caches[index(op.cache)].heads;
    const size_t key_width = program_.width(op.keys) / heads;
    const size_t rest_width = program_.width(op.rest) / heads;
    for_tokens([&](const StepBatch::Run& run, size_t row, int position) {
      for (size_t head = 0; head < heads; ++head) {
        float* const entry = cached(op.cache, run, position, head);
        std::copy_n(&buffer(op.keys)[row][head * key_width], key_width, entry);
        std::copy_n(&buffer(op.rest)[row][head * rest_width], rest_width, entry + key_width);
      }
    });
  }

  void execute(const op::Attention& op) {
    const CacheShape& cache = program_.caches[index(op.cache)];
    const size_t key_width = cache.key_width;
    const size_t value_width = cache.value_width;
    const size_t heads = program_.width(op.queries) / key_width;
    for_tokens([&](const StepBatch::Run& run, size_t row, int position) {
      for (size_t head = 0; head < heads; ++head) {
        const auto key_at = [&](int at) { return cached(op.cache, run, at, head / (heads / cache.heads)); };
        attend(buffer(op.queries)[row].subspan(head * key_width, key_width), position, op.scale, key_at,
               key_width, buffer(op.output)[row].subspan(head * value_width, value_width));
      }
    });
  }

  void execute(const op::LatentAttention& op) {
    const size_t latent = program_.matrix(op.heads.front().absorb).rows;
    const size_t rotated = program_.caches[index(op.cache)].key_width - latent;
    for_tokens([&](const StepBatch::Run& run, size_t row, int position) {
      std::vector<float> query(latent + rotated);
      std::vector<float> attended(latent);
      for (size_t head = 0; head < op.heads.size(); ++head) {
        const Affine absorb{matrix(op.heads[head].absorb)};
        const Affine expand{matrix(op.heads[head].expand)};
        const float* const given = &buffer(op.queries)[row][head * (absorb.weight.columns + rotated)];
        absorb.apply(given, query.data());
        std::copy_n(given + absorb.weight.columns, rotated, &query[latent]);
        attend(query, position, op.scale, [&](int at) { return cached(op.cache, run, at, 0); }, 0, attended);
        expand.apply(attended.data(), &buffer(op.output)[row][head * expand.weight.rows]);
      }
    });
  }

  void execute(const op::GatedFfn& op) {
    for_rows(rows(), [&](size_t row) {
      gated_ffn(affine(op.gate), affine(op.up), affine(op.down), rows(op.input)[row], rows(op.output)[row]);
    });
  }

  void execute(const op::Route& op) {
    project(op.input, {matrix(op.router)}, router_logits_);
    choose(op);
  }

  void execute(const op::Logits& op) { project(op.input, affine(op.head), logits_, op.scale); }

  void run_experts(std::span<const ExpertJob> jobs) override {
    team_.run(jobs.size(), [&](size_t task, int) {
      const ExpertJob& job = jobs[task];
      for (size_t row = 0; row < job.inputs.size(); ++row) {
        gated_ffn({matrix(job.slot, ExpertPart::gate)}, {matrix(job.slot, ExpertPart::up)},
                  {matrix(job.slot, ExpertPart::down)}, job.inputs[row], job.results[row]);
      }
    });
  }

  void combine(std::span<const Choice> choices, std::span<float* const> results,
               Values output) const override {
    std::ranges::fill(output, 0.0F);
    for (size_t choice = 0; choice < choices.size(); ++choice) {
      for (size_t i = 0; i < output.size(); ++i) output[i] += choices[choice].weight * results[choice][i];
    }
  }

  std::vector<std::vector<float>> matrices_;
  std::vector<size_t> cache_offsets_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendSetup& setup) {
  return std::make_unique<ReferenceBackend>(setup);
}

Footprint footprint(const Program& program, const Capacity& capacity) {
  return ReferenceBackend::footprint(program, capacity);
}

}  // namespace ballast::reference
