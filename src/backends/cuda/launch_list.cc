#include "backends/cuda/launch_list.h"

#include <cstring>
#include <numbers>
#include <utility>

#include "backends/cuda/step_writer.h"
#include "base/error.h"

namespace ballast::cuda {
namespace {

using Kind = row::Step::Kind;

size_t checked_shared_bytes(size_t bytes, const char* what) {
  if (bytes > kMostSharedBytes) fail("this model has {} for the CUDA back end", what);
  return bytes;
}

}  // namespace

LaunchList::LaunchList(const Program& program, const MemoryMap& map, const Stream& stream,
                       Dispatcher& dispatcher)
    : program_(program), map_(map), stream_(stream), dispatcher_(dispatcher) {
  for (const Op& op : program.ops) std::visit([this](const auto& each) { this->compile(each); }, op);
  if (products_.size() != map.dense_product_count)
    fail("the ops have {} products, and the memory map has {}", products_.size(), map.dense_product_count);
  stream.copy(map.dense_products, products_.data(), products_.size() * sizeof(Product));
}

void LaunchList::enqueue(const std::array<Bounds, 2>& bounds, bool keeps_all) const {
  for (const Launch& launch : launches_) {
    if (!keeps_all || !launch.only_to_drop_rows) launch.enqueue(bounds[launch.view]);
  }
}

const StepView* LaunchList::view() const {
  return reinterpret_cast<const StepView*>(map_.step + offsetof(StepHead, views)) + view_;
}

void LaunchList::add(const row::Step& step) {
  if (row_steps_.size() == Rowwise::kMostSteps) end_rowwise();
  row_steps_.push_back(step);
  routed_.reset();
}

void LaunchList::end_rowwise() {
  if (row_steps_.empty()) return;
  Rowwise kernel{view(), static_cast<int>(row_steps_.size())};
  std::memcpy(kernel.steps, row_steps_.data(), row_steps_.size() * sizeof(row::Step));
  row_steps_.clear();
  add([this, kernel](const Bounds& bounds) {
    stream_.launch(kernel, {bounds.rows}, Rowwise::kThreads / kWarp * sizeof(float));
  });
}

void LaunchList::add(std::function<void(const Bounds&)> enqueue) {
  end_rowwise();
  launches_.push_back({std::move(enqueue), view_});
}

void LaunchList::add(const std::vector<Product>& products) {
  ProductShape shape;
  for (const Product& product : products) {
    shape.include(product.main, product.gate.data != nullptr);
    if (product.gate.data != nullptr) shape.include(product.gate, true);
  }
  const GemmArguments arguments{.products = map_.dense_products + products_.size(), .count = &view()->rows};
  products_.insert(products_.end(), products.begin(), products.end());
  add([this, arguments, shape, count = static_cast<int>(products.size())](const Bounds& bounds) {
    GemmArguments sized = arguments;
    const int block_rows = shape.block_rows(bounds.rows);
    sized.chunks = divide_up(bounds.rows, block_rows);
    launch_products(stream_, map_, sized, shape, block_rows, count * sized.chunks);
  });
}

void LaunchList::add(Attention attention) {
  attention.view = view();
  attention.scale *= std::numbers::log2e_v<float>;
  attention.partials = map_.partials;
  attention.arrivals = map_.arrivals;
  constexpr int kWarps = Attention::kThreads / kWarp;
  const size_t shared = checked_shared_bytes(
      sizeof(Bf16) * kWarps * Attention::kQueries * attention.query_stride(), "heads too wide");
  add([this, attention, shared](const Bounds& bounds) {
    const int across = attention.cache.heads * attention.chunks();
    const bool spreads = bounds.tasks * across <= Attention::kMostSpreadWarps;
    stream_.launch(attention, {divide_up(bounds.tasks, kWarps), across, spreads ? Attention::kStrands : 1},
                   shared);
  });
}

Product LaunchList::reading(BufferId buffer) {
  const int width = program_.width(buffer);
  add({Kind::narrow, {.narrow = {rows(buffer), map_.narrow_of(width), 1, 0, width}}});
  return {.inputs = map_.narrow_of(width), .exact_inputs = rows(buffer)};
}

Product LaunchList::product_of(Product base, const Projection& projection, Rows<float> outputs) const {
  base.main = map_.matrices[index(projection.weight)];
  base.bias = vector(projection.bias);
  base.outputs = outputs;
  return base;
}

void LaunchList::compile(const op::Embed& op) {
  add({Kind::embed, {.embed = {map_.matrices[index(op.table)], map_.tokens, op.scale, rows(op.output)}}});
}

void LaunchList::compile(const op::Norm& op) {
  const int width = program_.vectors[index(op.weight)].size;
  add({Kind::norm,
       {.norm = {rows(op.input), rows(op.output), vector(op.weight), width, program_.width(op.input) / width,
                 op.epsilon}}});
}

void LaunchList::compile(const op::Add& op) {
  add({Kind::add, {.add = {rows(op.input), rows(op.sum), program_.width(op.sum), op.scale}}});
}

void LaunchList::compile(const op::Clip& op) {
  add({Kind::clip, {.clip = {rows(op.values), program_.width(op.values), op.limit}}});
}

void LaunchList::compile(const op::Gate& op) {
  add({Kind::gate, {.gate = {rows(op.values), rows(op.gate), program_.width(op.values)}}});
}

void LaunchList::compile(const op::Rotate& op) {
  const Rope& rope = program_.rope;
  add({Kind::rotate,
       {.rotate = {rows(op.values).from(0, op.first), program_.width(op.values) / op.head_width,
                   op.head_width, map_.frequencies, static_cast<int>(rope.inverse_frequencies.size()),
                   rope.magnitude, rope.interleaved}}});
}

void LaunchList::compile(const op::Remember& op) {
  const CacheView& cache = map_.caches[index(op.cache)];
  add({Kind::remember,
       {.remember = {rows(op.keys), rows(op.rest), program_.width(op.keys) / cache.heads, cache}}});
}

void LaunchList::compile(const op::Linear& op) {
  const Product base = reading(op.input);
  std::vector<Product> products;
  for (const auto& [projection, output] : op.targets)
    products.push_back(product_of(base, projection, rows(output)));
  add(products);
}

void LaunchList::compile(const op::Attention& op) {
  const CacheView& cache = map_.caches[index(op.cache)];
  add(Attention{.cache = cache,
                .queries = rows(op.queries),
                .outputs = rows(op.output),
                .group = program_.width(op.queries) / (cache.key_width * cache.heads),
                .output_width = cache.value_width,
                .scale = op.scale});
}

void LaunchList::compile(const op::LatentAttention& op) {
  const CacheView& cache = map_.caches[index(op.cache)];
  const int heads = static_cast<int>(op.heads.size());
  const int latent = program_.matrix(op.heads.front().absorb).rows;
  const int unrotated = program_.matrix(op.heads.front().absorb).columns;
  const int rotated = cache.key_width - latent;
  // Each head's own matrix, from its part of the inputs to its part of the outputs.
  const auto by_heads = [&](MatrixId op::LatentAttention::Head::* matrix, Rows<float> inputs, int input_step,
                            Rows<float> outputs, int output_step) {
    const int width = program_.matrix(op.heads.front().*matrix).columns;
    const Rows<Bf16> narrow = map_.narrow_of(heads * padded(width));
    add({Kind::narrow, {.narrow = {inputs, narrow, heads, input_step, width}}});
    std::vector<Product> products(heads);
    for (int head = 0; head < heads; ++head)
      products[head] = product_of({.inputs = narrow.from(0, head * padded(width))}, {op.heads[head].*matrix},
                                  outputs.from(0, head * output_step));
    add(products);
  };
  add({Kind::copy,
       {.copy = {rows(op.queries).from(0, unrotated), map_.latent_queries.from(0, latent), heads,
                 unrotated + rotated, cache.key_width, rotated, false}}});
  by_heads(&op::LatentAttention::Head::absorb, rows(op.queries), unrotated + rotated, map_.latent_queries,
           cache.key_width);
  add(Attention{.cache = cache,
                .queries = map_.latent_queries,
                .outputs = map_.latent_outputs,
                .group = heads,
                .output_width = latent,
                .scale = op.scale});
  by_heads(&op::LatentAttention::Head::expand, map_.latent_outputs, latent, rows(op.output),
           program_.width(op.output) / heads);
}

void LaunchList::compile(const op::GatedFfn& op) {
  Product first = product_of(reading(op.input), op.up, {});
  first.gate = map_.matrices[index(op.gate.weight)];
  first.gate_bias = vector(op.gate.bias);
  first.narrow_outputs = map_.hidden;
  add(std::vector{first});
  add(std::vector{product_of({.inputs = map_.hidden}, op.down, rows(op.output))});
}

void LaunchList::compile(const op::Route& op) {
  add(std::vector{product_of(reading(op.input), {op.router}, map_.router_logits)});
  routed_ = op.input;
  const int experts = program_.experts_per_layer();
  const Choose choose{view(),
                      0,
                      map_.router_logits,
                      vector(op.choice_bias),
                      op.routing,
                      experts,
                      program_.experts_per_token,
                      map_.chosen,
                      map_.weights,
                      map_.counts + index(op.layer) * experts};
  constexpr int kWarps = Choose::kThreads / kWarp;
  const size_t shared =
      checked_shared_bytes(sizeof(float) * kWarps * choose.warp_floats(), "too many experts");
  add([this, choose, shared](const Bounds& bounds) {
    Choose sized = choose;
    sized.bound = bounds.rows;
    stream_.launch(sized, {divide_up(bounds.rows, kWarps)}, shared);
  });
}

void LaunchList::compile(const op::Experts& op) {
  if (routed_ != op.input) reading(op.input);
  add([this, op](const Bounds& bounds) { dispatcher_.run(op, bounds); });
}

// By way of other memory, since one block's row is where another's is to go.
void LaunchList::compile(const op::KeepOutputs& op) {
  end_rowwise();
  view_ = 1;
  const size_t first = launches_.size();
  for (const bool outwards : {true, false}) {
    for (int column = 0; const BufferId buffer : op.buffers) {
      const Rows<float> spare = map_.spare.from(0, std::exchange(column, column + program_.width(buffer)));
      add({Kind::copy,
           {.copy = {outwards ? rows(buffer) : spare, outwards ? spare : rows(buffer), 1, 0, 0,
                     program_.width(buffer), outwards}}});
    }
    end_rowwise();
  }
  for (Launch& launch : std::span(launches_).subspan(first)) launch.only_to_drop_rows = true;
}

void LaunchList::compile(const op::Logits& op) {
  Product product = product_of(reading(op.input), op.head, map_.logits);
  product.scale = op.scale;
  add(std::vector{product});
  const Sample sample{view(), reinterpret_cast<const Pick* const*>(map_.step + offsetof(StepHead, picks)),
                      map_.logits, program_.vocabulary, map_.tokens};
  add([this, sample](const Bounds& bounds) { stream_.launch(sample, {bounds.rows}, Sample::kSharedBytes); });
}

}  // namespace ballast::cuda
