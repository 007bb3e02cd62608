#include "backends/cpu/cpu_backend.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/cpu/kernels/pack.h"
#include "backends/cpu/kernels/rowwise.h"
#include "backends/cpu/multiplier.h"
#include "backends/cpu/paged_attention.h"
#include "backends/cpu/weight_store.h"
#include "backends/host/host_backend.h"

namespace ballast::cpu {
namespace {

// Latent attention widens every head's query and output, so it takes this many tokens at a time.
constexpr size_t kLatentRows = 256;

// The widths of what the ops keep between their parts.
struct ScratchWidths {
  explicit ScratchWidths(const Program& program) {
    const MatrixRef expert = program.expert_shape();
    inputs = std::max(expert.rows, expert.columns);
    for (const MatrixRef& matrix : program.matrices) inputs = std::max(inputs, matrix.columns);
    for (const Op& op : program.ops) {
      if (const auto* ffn = std::get_if<op::GatedFfn>(&op)) {
        hidden = std::max(hidden, program.matrix(ffn->gate.weight).rows);
      } else if (const auto* attention = std::get_if<op::LatentAttention>(&op)) {
        latent =
            std::max(latent, attention->heads.size() * program.caches[index(attention->cache)].key_width);
      }
    }
  }

  int inputs = 0;
  int hidden = 0;
  size_t latent = 0;
};

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(const BackendSetup& setup, const ScratchWidths& widths)
      : HostBackend(setup, layout(setup.program)),
        store_(program_, weights_, setup.integers),
        experts_(setup.capacity.slots),
        multiplier_(team_, widths.inputs),
        attention_(program_, team_, page(PageId{})),
        ffn_hidden_(setup.capacity.rows, widths.hidden),
        expert_hidden_(expert_rows(program_, setup.capacity), program_.expert_shape().rows),
        latent_queries_(kLatentRows, widths.latent),
        latent_outputs_(kLatentRows, widths.latent) {
    store_.allocate(setup.dense_copy, setup.shared_memory);
  }

  static Footprint footprint(const Program& program, const WeightSource& weights, const Capacity& capacity,
                             IntegerWeights integers) {
    const WeightStore store(program, weights, integers);
    const ScratchWidths widths(program);
    Footprint total = HostBackend::footprint(program, capacity, layout(program));
    total.dense += store.bytes();
    total.shareable = store.bytes();
    total.lookup = store.table_bytes();
    total.activations += RowBuffer::bytes(capacity.rows, widths.hidden) +
                         2 * RowBuffer::bytes(kLatentRows, widths.latent) +
                         RowBuffer::bytes(expert_rows(program, capacity), program.expert_shape().rows);
    for (const ExpertLayer& layer : program.expert_layers) {
      size_t& largest = total.experts.emplace_back();
      for (const Expert& expert : layer.experts)
        largest = std::max(largest, WeightStore::bytes(store.describe(expert)));
    }
    return total;
  }

  TileSink sink(MatrixId id) override { return store_.sink(id); }

  SlotId acquire(const Expert& expert) override {
    PackedExpert packed = store_.describe(expert);
    const SlotId slot = slots_.acquire(WeightStore::bytes(packed));
    WeightStore::lay_out(packed, slots_.data(slot));
    experts_[index(slot)] = packed;
    return slot;
  }

  TileSink sink(SlotId slot, ExpertPart part) override {
    return [matrix = affine(slot, part).weights](const Tile& tile) { pack(tile, matrix); };
  }

 private:
  // An expert's result is rounded to bfloat16, whether or not it crosses to another rank.
  static Layout layout(const Program& program) {
    return {PagedAttention::page_bytes(program), divide_up(program.expert_shape().columns, 2)};
  }

  static size_t expert_rows(const Program& program, const Capacity& capacity) {
    return dispatch_shape(program, capacity, layout(program)).round_rows() * program.experts_per_token;
  }

  Affine affine(const Projection& projection) const {
    return {store_[projection.weight], vector(projection.bias).data()};
  }
  Affine affine(SlotId slot, ExpertPart part) const { return {experts_[index(slot)][index(part)]}; }

  // Ops that need only their own row.
  void apply(const op::Embed& op, size_t row) const {
    store_.embed(batch_->tokens[row], buffer(op.output)[row]);
    scale_by(buffer(op.output)[row], op.scale);
  }
  void apply(const op::Norm& op, size_t row) const {
    normalize(buffer(op.input)[row], vector(op.weight), op.epsilon, buffer(op.output)[row].data());
  }
  void apply(const op::Add& op, size_t row) const {
    add_scaled(buffer(op.input)[row], op.scale, buffer(op.sum)[row].data());
  }
  void apply(const op::Clip& op, size_t row) const {
    for (float& value : buffer(op.values)[row]) value = std::min(std::max(value, -op.limit), op.limit);
  }
  void apply(const op::Gate& op, size_t row) const {
    scale_by(buffer(op.values)[row], 1 / (1 + std::exp(-buffer(op.gate)[row][0])));
  }
  void apply(const op::Rotate& op, size_t row) const {
    const std::span<float> values = buffer(op.values)[row];
    for (size_t first = op.first; first < values.size(); first += op.head_width) {
      rotate(&values[first], turns_[row], program_.rope.interleaved);
    }
  }

  // Consecutive ops of that kind make one pass over the rows, while each row is in the cache.
  void apply_all(std::span<const Op> ops) const {
    if (ops.empty()) return;
    for_rows(rows(), [&](size_t row) {
      for (const Op& op : ops) {
        std::visit(
            [&](const auto& each) {
              if constexpr (requires { this->apply(each, row); }) this->apply(each, row);
            },
            op);
      }
    });
  }

  void run_ops() override {
    const Op* waiting = program_.ops.data();
    for (const Op& op : program_.ops) {
      const auto visit = [&](const auto& each) {
        if constexpr (requires { this->execute(each); }) {
          apply_all({std::exchange(waiting, &op + 1), &op});
          this->execute(each);
        }
      };
      std::visit(visit, op);
    }
  }

  using HostBackend::execute;

  void execute(const op::Linear& op) {
    for (const auto& target : op.targets)
      multiplier_.add({{rows(op.input)}, affine(target.projection), {rows(target.output)}});
    multiplier_.run();
  }

  void execute(const op::Remember& op) {
    const int key_width = program_.width(op.keys) / program_.caches[index(op.cache)].heads;
    attention_.append(runs_, op.cache, {rows(op.keys)}, key_width, {rows(op.rest)});
  }

  void execute(const op::Attention& op) {
    const CacheShape& cache = program_.caches[index(op.cache)];
    attention_.attend(runs_, {.cache = op.cache,
                              .queries = {rows(op.queries)},
                              .outputs = {rows(op.output)},
                              .heads = program_.width(op.queries) / cache.key_width,
                              .output_width = cache.value_width,
                              .scale = op.scale});
  }

  void execute(const op::LatentAttention& op) {
    const int latent = program_.matrix(op.heads.front().absorb).rows;
    const size_t rotated = program_.caches[index(op.cache)].key_width - latent;
    const size_t heads = op.heads.size();
    const size_t given = program_.width(op.queries) / heads;
    for (size_t first = 0; first < rows(); first += kLatentRows) {
      const size_t count = std::min(kLatentRows, rows() - first);
      const auto queries = rows(op.queries).subspan(first, count);
      const auto absorbed = latent_queries_.first(count);
      const auto attended = latent_outputs_.first(count);
      for (size_t head = 0; head < heads; ++head) {
        multiplier_.add({{queries, head * given},
                         {store_[op.heads[head].absorb]},
                         {absorbed, head * (latent + rotated)}});
      }
      multiplier_.run();
      for_rows(count, [&](size_t row) {
        for (size_t head = 1; head <= heads; ++head) {
          std::copy_n(queries[row] + head * given - rotated, rotated,
                      absorbed[row] + head * (latent + rotated) - rotated);
        }
      });
      attention_.attend(runs_, {op.cache, int(first), {absorbed}, {attended}, int(heads), latent, op.scale});
      for (size_t head = 0; head < heads; ++head) {
        const PackedMatrix& expand = store_[op.heads[head].expand];
        multiplier_.add({{attended, head * latent},
                         {expand},
                         {rows(op.output).subspan(first, count), head * expand.channels}});
      }
      multiplier_.run();
    }
  }

  void execute(const op::GatedFfn& op) {
    const Rows hidden{ffn_hidden_.first(rows())};
    multiplier_.run({{rows(op.input)}, affine(op.up), hidden, affine(op.gate)});
    multiplier_.run({hidden, affine(op.down), {rows(op.output)}});
  }

  void execute(const op::Route& op) {
    multiplier_.run({{rows(op.input)}, {store_[op.router]}, {router_logits_.first(rows())}});
    choose(op);
  }

  void execute(const op::Logits& op) {
    multiplier_.run({.inputs = {rows(op.input)},
                     .main = affine(op.head),
                     .outputs = {logits_.first(rows())},
                     .scale = op.scale});
  }

  void run_experts(std::span<const ExpertJob> jobs) override {
    const auto for_jobs = [&](const auto& product_of) {
      size_t end = 0;
      for (const ExpertJob& job : jobs) {
        end += job.inputs.size();
        multiplier_.add(product_of(job, Rows{expert_hidden_.first(end).last(job.inputs.size())}));
      }
      multiplier_.run();
    };
    for_jobs([&](const ExpertJob& job, Rows hidden) {
      return Product{
          {job.inputs}, affine(job.slot, ExpertPart::up), hidden, affine(job.slot, ExpertPart::gate)};
    });
    for_jobs([&](const ExpertJob& job, Rows hidden) {
      return Product{.inputs = hidden,
                     .main = affine(job.slot, ExpertPart::down),
                     .outputs = {job.results},
                     .narrow = true};
    });
  }

  void combine(std::span<const Choice> choices, std::span<float* const> results,
               std::span<float> output) const override {
    sum_results(choices, results, output);
  }

  WeightStore store_;
  std::vector<PackedExpert> experts_;  // by slot
  Multiplier multiplier_;
  PagedAttention attention_;
  RowBuffer ffn_hidden_;
  RowBuffer expert_hidden_;
  RowBuffer latent_queries_;
  RowBuffer latent_outputs_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendSetup& setup) {
  return std::make_unique<CpuBackend>(setup, ScratchWidths(setup.program));
}

Footprint footprint(const Program& program, const WeightSource& weights, const Capacity& capacity,
                    IntegerWeights integers) {
  return CpuBackend::footprint(program, weights, capacity, integers);
}

}  // namespace ballast::cpu
