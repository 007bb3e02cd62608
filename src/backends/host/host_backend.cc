#include "backends/host/host_backend.h"

#include <cmath>
#include <cstring>

#include "base/numbers.h"

namespace ballast {

HostBackend::HostBackend(const BackendSetup& setup, const Layout& layout)
    : program_(setup.program),
      weights_(setup.weights),
      team_(setup.team),
      slots_(setup.capacity.slots),
      turns_(setup.capacity.rows, 2 * program_.rope.inverse_frequencies.size()),
      router_logits_(setup.capacity.rows, program_.experts_per_layer()),
      logits_(setup.capacity.outputs, program_.vocabulary),
      exchange_(setup.exchange),
      page_bytes_(layout.page_bytes),
      pages_(page_bytes_ * setup.capacity.pages, Region::Pages::huge),
      dispatcher_(dispatch_shape(program_, setup.capacity, layout), exchange_),
      homes_(program_.expert_layers.size()),
      drawn_loads_(program_.expert_layers.size()),
      counts_{std::vector<uint64_t>(program_.expert_layers.size() * program_.experts_per_layer())} {
  for (const int width : program_.buffer_widths) buffers_.emplace_back(setup.capacity.rows, width);
  for (const VectorRef& vector : program_.vectors) vectors_.push_back(weights_.read(vector));
}

Dispatcher::Shape HostBackend::dispatch_shape(const Program& program, const Capacity& capacity,
                                              const Layout& layout) {
  return {.width = program.expert_shape().columns,
          .result_width = layout.result_width,
          .choices = program.experts_per_token,
          .rows = capacity.rows,
          .ranks = capacity.ranks};
}

Footprint HostBackend::footprint(const Program& program, const Capacity& capacity, const Layout& layout) {
  const Dispatcher::Shape dispatch = dispatch_shape(program, capacity, layout);
  Footprint total{
      .page = layout.page_bytes,
      .activations = dispatch.result_bytes() + RowBuffer::bytes(capacity.outputs, program.vocabulary),
      .exchange = dispatch.exchange_bytes()};
  for (const int width : program.buffer_widths) total.activations += RowBuffer::bytes(capacity.rows, width);
  for (const VectorRef& vector : program.vectors) total.dense += vector.size * sizeof(float);
  return total;
}

std::span<const float> HostBackend::vector(std::optional<VectorId> id) const {
  return id ? vectors_[index(*id)] : std::span<const float>();
}

void HostBackend::start(const StepBatch& batch) {
  batch_ = &batch;
  runs_ = batch.runs;
  rank_rows_.clear();
  for (const StepSize& size : batch.rank_sizes) rank_rows_.push_back(size.rows);
  for (const auto& copy : batch.page_copies) std::memmove(page(copy.to), page(copy.from), page_bytes_);
  find_turns();
  run_ops();
}

void HostBackend::find_turns() {
  positions_.clear();
  for (const StepBatch::Run& run : runs_) {
    for (int row = 0; row < run.rows; ++row) positions_.push_back(run.first_position + row);
  }
  const Rope& rope = program_.rope;
  const size_t pairs = rope.inverse_frequencies.size();
  for_rows(rows(), [&](size_t row) {
    for (size_t pair = 0; pair < pairs; ++pair) {
      const float angle = static_cast<float>(positions_[row]) * rope.inverse_frequencies[pair];
      turns_[row][pair] = std::cos(angle) * rope.magnitude;
      turns_[row][pairs + pair] = std::sin(angle) * rope.magnitude;
    }
  });
}

void HostBackend::choose(const op::Route& op) {
  const size_t count = program_.experts_per_token;
  const std::vector<double>& drawn = drawn_loads_[index(op.layer)];
  const uint64_t key = random_bits(index(exchange_.rank()), draws_++);
  choices_.resize(rows() * count);
  for_rows(rows(), [&](size_t row) {
    const std::span<Choice> choices(&choices_[row * count], count);
    choose_experts(op.routing, router_logits_[row], vector(op.choice_bias), choices);
    if (!drawn.empty()) draw_experts(drawn, random_bits(key, row), choices);
  });
  const size_t first = index(op.layer) * program_.experts_per_layer();
  for (const Choice& choice : choices_) ++counts_.tokens[first + index(choice.expert)];
}

void HostBackend::draw_routes(ExpertLayerId layer, std::span<const double> loads) {
  drawn_loads_[index(layer)].assign(loads.begin(), loads.end());
}

std::span<const Choice> HostBackend::choices_of(size_t first_row, size_t rows) const {
  return std::span(choices_).subspan(first_row * program_.experts_per_token,
                                     rows * program_.experts_per_token);
}

void HostBackend::execute(const op::Experts& op) {
  Dispatcher::Round round = dispatcher_.first_round(rank_rows_);
  if (!batch_->shares.empty()) round.shares = batch_->shares[index(op.layer)];
  for (; round.number < round.count; ++round.number) {
    if (round.number != 0) execute(op::AwaitExperts{});
    const size_t first = round.first_row(index(exchange_.rank()));
    const size_t count = round.rows(index(exchange_.rank()));
    const auto jobs = dispatcher_.dispatch(round, homes_[index(op.layer)],
                                           rows(op.input).subspan(first, count), choices_of(first, count));
    counts_.active += jobs.size();
    for (const ExpertJob& job : jobs) counts_.rows += job.inputs.size();
    run_experts(jobs);
    dispatcher_.send_back();
    travelling_ = {op.output, first, count};
  }
}

void HostBackend::execute(const op::AwaitExperts& /*op*/) {
  const size_t count = program_.experts_per_token;
  const auto results = dispatcher_.collect();
  for_rows(travelling_.rows, [&](size_t number) {
    const size_t row = travelling_.first_row + number;
    combine(choices_of(row, 1), results.subspan(number * count, count), buffer(travelling_.output)[row]);
  });
}

void HostBackend::execute(const op::KeepOutputs& op) {
  const std::vector<int>& kept = batch_->output_rows;
  for (const BufferId id : op.buffers) buffer(id).keep(kept);
  turns_.keep(kept);
  batch_->find_output_runs(runs_);
  for (size_t rank = 0; rank < rank_rows_.size(); ++rank) rank_rows_[rank] = batch_->rank_sizes[rank].outputs;
}

void HostBackend::rest(std::span<const PageId> unused) {
  for (const PageId id : unused) pages_.release(index(id) * page_bytes_, page_bytes_);
  slots_.rest();
}

}  // namespace ballast
