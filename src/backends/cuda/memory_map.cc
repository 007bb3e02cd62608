#include "backends/cuda/memory_map.h"

#include <algorithm>
#include <set>
#include <utility>

#include "backends/cuda/step_writer.h"
#include "base/numbers.h"
#include "base/overloaded.h"

namespace ballast::cuda {
namespace {

class Arena {
 public:
  explicit Arena(std::byte* base) : base_(reinterpret_cast<uintptr_t>(base)) {}

  template <class T>
  void take(T*& place, size_t count) {
    place = reinterpret_cast<T*>(base_ + used_);  // NOLINT(performance-no-int-to-ptr): the base may be null
    used_ += round_up(count * sizeof(T), 256);
  }
  template <class T>
  void take(Rows<T>& rows, size_t count, int width) {
    rows.stride = padded(width);
    take(rows.data, count * rows.stride);
  }
  // The bytes taken since the last call.
  size_t close_part() { return used_ - std::exchange(part_start_, used_); }
  size_t used() const { return used_; }

 private:
  uintptr_t base_;
  size_t used_ = 0;
  size_t part_start_ = 0;
};

// The widths of what the ops keep between their parts, and the tables that they need.
struct Needs {
  explicit Needs(const Program& program) {
    for (const MatrixRef& matrix : program.matrices) narrow = std::max(narrow, matrix.columns);
    const Overloaded note{[&](const op::Linear& op) { products += op.targets.size(); },
                          [&](const op::GatedFfn& op) {
                            hidden = std::max(hidden, program.matrix(op.gate.weight).rows);
                            products += 2;
                          },
                          [&](const op::Route& op) {
                            routers.insert(op.router);
                            ++products;
                          },
                          [&](const op::Logits&) { ++products; },
                          [&](const op::KeepOutputs& op) {
                            for (const BufferId buffer : op.buffers) kept += program.width(buffer);
                          },
                          [&](const op::LatentAttention& op) {
                            const int heads = static_cast<int>(op.heads.size());
                            const MatrixRef& absorb = program.matrix(op.heads.front().absorb);
                            latent = std::max(latent, heads * program.caches[index(op.cache)].key_width);
                            narrow = std::max(narrow, heads * padded(std::max(absorb.rows, absorb.columns)));
                            products += 2 * op.heads.size();
                          },
                          [](const auto&) {}};
    for (const Op& op : program.ops) std::visit(note, op);
  }

  int narrow = 0;
  int hidden = 0;
  int latent = 0;
  int kept = 0;
  size_t products = 0;
  std::set<MatrixId> routers;
};

void map_dense(const Program& program, const WeightSource& weights, const Needs& needs, Arena& arena,
               MemoryMap& map) {
  for (const MatrixRef& reference : program.matrices) {
    const bool is_router = needs.routers.contains(static_cast<MatrixId>(map.matrices.size()));
    Matrix& matrix = map.matrices.emplace_back(describe(reference, weights));
    if (is_router) matrix.format = Format::f32;
    arena.take(matrix.data, matrix.bytes());
  }
  for (const VectorRef& vector : program.vectors) arena.take(map.vectors.emplace_back(), vector.size);
  arena.take(map.frequencies, program.rope.inverse_frequencies.size());
  arena.take(map.dense_products, map.dense_product_count = needs.products);
}

void map_activations(const Program& program, const Capacity& capacity, const Needs& needs, Arena& arena,
                     MemoryMap& map) {
  const size_t rows = capacity.rows;
  for (const int width : program.buffer_widths) arena.take(map.buffers.emplace_back(), rows, width);
  arena.take(map.narrow, rows, needs.narrow);
  arena.take(map.hidden, rows, needs.hidden);
  arena.take(map.spare, capacity.outputs, needs.kept);
  arena.take(map.latent_queries, rows, needs.latent);
  arena.take(map.latent_outputs, rows, needs.latent);
  arena.take(map.router_logits, rows, program.experts_per_layer());
  arena.take(map.logits, capacity.outputs, program.vocabulary);
  arena.take(map.tokens, capacity.outputs);
  arena.take(map.step, map.step_bytes = StepWriter::most_bytes(program, capacity));
  arena.take(map.partials, std::max(GemmArguments::kPartialFloats, Attention::kPartialFloats));
  arena.take(map.arrivals, MemoryMap::kArrivals);
}

void map_dispatch(const Program& program, const Capacity& capacity, Arena& arena, MemoryMap& map) {
  const MatrixRef expert = program.expert_shape();
  const bool is_alone = capacity.ranks == 1;
  map.round_rows = is_alone ? capacity.rows : capacity.rows + capacity.ranks;
  const size_t own_choices = size_t(capacity.rows) * program.experts_per_token;
  const size_t choices = size_t(map.round_rows) * program.experts_per_token;
  const size_t all_experts = program.expert_layers.size() * program.experts_per_layer();
  arena.take(map.chosen, own_choices);
  arena.take(map.weights, own_choices);
  arena.take(map.labels, choices);
  arena.take(map.gathered, is_alone ? 0 : map.round_rows, expert.columns);
  arena.take(map.expert_hidden, choices, expert.rows);
  arena.take(map.computed, choices, expert.columns);
  arena.take(map.returned, is_alone ? 0 : choices, expert.columns);
  arena.take(map.jobs, choices);
  arena.take(map.job_count, 1);
  arena.take(map.input_rows, choices);
  arena.take(map.output_rows, choices);
  arena.take(map.first_rows, capacity.ranks + 1);
  arena.take(map.first_returned, capacity.ranks);
  arena.take(map.traffic, size_t{2} * capacity.ranks);
  arena.take(map.slot_table, all_experts);
  arena.take(map.lots, all_experts * Address::kLots);
  arena.take(map.counts, all_experts + 2);
  map.count_bytes = (all_experts + 2) * sizeof *map.counts;
  for (Product*& products : map.expert_products) arena.take(products, capacity.slots);
}

void map_pages(const Program& program, const Capacity& capacity, Arena& arena, MemoryMap& map) {
  std::vector<size_t> offsets;
  size_t elements = 0;
  for (const CacheShape& shape : program.caches) {
    const CacheView& cache =
        map.caches.emplace_back(nullptr, 0, shape.heads, shape.key_width, shape.value_width);
    offsets.push_back(std::exchange(elements, elements + size_t(cache.heads) * cache.head_elements()));
  }
  map.footprint.page = elements * sizeof(Bf16);
  arena.take(map.pages, map.footprint.page * capacity.pages);
  for (size_t number = 0; number < offsets.size(); ++number) {
    map.caches[number].in_first_page = reinterpret_cast<Bf16*>(map.pages) + offsets[number];
    map.caches[number].page_elements = elements;
  }
}

}  // namespace

Matrix describe(const MatrixRef& matrix, const WeightSource& weights, std::byte* data) {
  const Dtype dtype = weights.dtype(matrix);
  return {data,
          dtype == Dtype::fp8    ? Format::fp8
          : dtype == Dtype::bf16 ? Format::bf16
                                 : Format::f32,
          matrix.rows, matrix.columns};
}

MemoryMap::MemoryMap(const Program& program, const WeightSource& weights, const Capacity& capacity,
                     std::byte* base) {
  const Needs needs(program);
  Arena arena(base);
  map_dense(program, weights, needs, arena, *this);
  footprint.dense = arena.close_part();
  map_activations(program, capacity, needs, arena, *this);
  footprint.activations = arena.close_part();
  map_dispatch(program, capacity, arena, *this);
  footprint.activations += arena.close_part();

  for (const ExpertLayer& layer : program.expert_layers) {
    for (const Expert& expert : layer.experts) {
      size_t expert_bytes = 0;
      for (const MatrixRef& part : expert) expert_bytes += describe(part, weights).bytes();
      slot_bytes = std::max(slot_bytes, expert_bytes);
    }
  }
  footprint.experts.assign(program.expert_layers.size(), slot_bytes);
  arena.take(slots, slot_bytes * capacity.slots);
  map_pages(program, capacity, arena, *this);
  bytes = arena.used();
}

}  // namespace ballast::cuda
