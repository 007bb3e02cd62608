#include "backends/cuda/dispatcher.h"

#include <algorithm>
#include <numeric>

#include "backends/cuda/host_link.h"

namespace ballast::cuda {
namespace {

template <class T>
std::span<std::byte> bytes_of(Rows<T> rows, int first, int count) {
  return std::as_writable_bytes(std::span(rows[first], size_t(count) * rows.stride));
}

}  // namespace

Dispatcher::Dispatcher(const BackendSetup& setup, const MemoryMap& map, const Stream& stream)
    : program_(setup.program),
      map_(map),
      stream_(stream),
      rank_(static_cast<int>(setup.exchange.rank())),
      ranks_(setup.capacity.ranks),
      capacity_rows_(setup.capacity.rows),
      choices_(program_.experts_per_token),
      over_nccl_(!setup.gpu.is_shared),
      first_rows_(ranks_ + 1),
      first_returned_(ranks_),
      traffic_(size_t{2} * ranks_) {
  for (const ExpertLayer& layer : program_.expert_layers) {
    auto& [first, second] = shapes_.emplace_back();
    for (const auto& [gate, up, down] : layer.experts) {
      for (const MatrixRef* matrix : {&gate, &up}) first.include(describe(*matrix, setup.weights), true);
      second.include(describe(down, setup.weights), false);
    }
  }
  if (ranks_ == 1 || shapes_.empty()) return;
  link_ = over_nccl_ ? make_nccl_link(stream, setup.exchange)
                     : std::make_unique<HostLink>(stream, setup.exchange);
  // NCCL connects two ranks at their first message, which should not be in a capture or a request.
  const Rows<int> words{map_.traffic, 1};
  stream_.zero(map_.traffic, traffic_.size() * sizeof(int));
  for (int peer = 0; peer < ranks_; ++peer) {
    if (peer != rank_)
      messages_.push_back({peer, bytes_of(words, peer, 1), bytes_of(words, ranks_ + peer, 1)});
  }
  link_->trade(messages_);
  stream_.synchronize();
}

bool Dispatcher::can_pad(int rows) const {
  return link_ ? over_nccl_ && rows * ranks_ <= capacity_rows_ : rows <= capacity_rows_;
}

void Dispatcher::prepare_padded(int rows) {
  if (!link_) return;
  const std::vector rank_rows(ranks_, rows);
  write_first_rows({rank_rows});
  for (int rank = 0; rank < ranks_; ++rank) first_returned_[rank] = first_rows_[rank] * choices_;
  stream_.copy(map_.first_returned, first_returned_.data(), ranks_ * sizeof(int));
}

void Dispatcher::write_first_rows(const DispatchRound& round) {
  for (int rank = 0; rank < ranks_; ++rank) first_rows_[rank + 1] = first_rows_[rank] + round.rows(rank);
  stream_.copy(map_.first_rows, first_rows_.data(), first_rows_.size() * sizeof(int));
}

void Dispatcher::run(const op::Experts& op, const Bounds& bounds) {
  if (ranks_ == 1) {
    work(op, map_.chosen, bounds.rows);
    return combine(op, map_.chosen, 0, bounds.rows);
  }
  for (DispatchRound round = DispatchRound::first(bounds.rank_rows, capacity_rows_);
       round.number < round.count; ++round.number)
    run_round(op, round, bounds.is_padded);
}

void Dispatcher::work(const op::Experts& op, const Label* labels, int rows) const {
  const int experts = program_.experts_per_layer();
  const int choices = rows * choices_;
  const auto& [first, second] = shapes_[index(op.layer)];
  // Half a narrow block is as many as an expert may get on average before most would need two.
  const int usual_rows = 2 * divide_up(choices, experts);
  const int job_rows = std::min(first.block_rows(usual_rows), second.block_rows(usual_rows));
  const int jobs = std::min(choices, choices / job_rows + experts);
  stream_.launch(
      Group{labels, choices, choices_, rank_, ranks_, map_.first_rows, experts,
            map_.slot_table + index(op.layer) * experts, job_rows, map_.jobs, map_.job_count, map_.input_rows,
            map_.output_rows, map_.traffic + ranks_, map_.counts + shapes_.size() * experts},
      {}, experts * sizeof(int));
  launch_products(stream_, map_,
                  {.products = map_.expert_products[0],
                   .count = map_.job_count,
                   .jobs = map_.jobs,
                   .input_rows = map_.input_rows},
                  first, job_rows, jobs);
  launch_products(stream_, map_,
                  {.products = map_.expert_products[1],
                   .count = map_.job_count,
                   .jobs = map_.jobs,
                   .output_rows = map_.output_rows},
                  second, job_rows, jobs);
}

void Dispatcher::run_round(const op::Experts& op, const DispatchRound& round, bool is_padded) {
  if (!is_padded) write_first_rows(round);
  const int first = round.first_row(rank_);
  const int rows = round.rows(rank_);
  const int own = first_rows_[rank_];
  const Rows<Label> labels{map_.labels, choices_};
  stream_.zero(map_.traffic, traffic_.size() * sizeof(int));
  stream_.launch(
      Address{map_.chosen + size_t(first) * choices_, labels[own], rows * choices_,
              map_.lots + index(op.layer) * program_.experts_per_layer() * Address::kLots, map_.traffic},
      {divide_up(rows * choices_, Address::kThreads)});
  stream_.copy(map_.gathered[own], map_.narrow_of(map_.gathered.stride)[first],
               bytes_of(map_.gathered, own, rows).size());

  messages_.clear();
  for (int peer = 0; peer < ranks_; ++peer) {
    if (peer == rank_) continue;
    messages_.push_back({peer, bytes_of(map_.gathered, own, rows),
                         bytes_of(map_.gathered, first_rows_[peer], round.rows(peer))});
    messages_.push_back(
        {peer, bytes_of(labels, own, rows), bytes_of(labels, first_rows_[peer], round.rows(peer))});
  }
  link_->trade(messages_);
  work(op, map_.labels, first_rows_.back());
  send_back(round, is_padded);
  combine(op, labels[own], first, rows);
}

void Dispatcher::send_back(const DispatchRound& round, bool is_padded) {
  if (is_padded) {
    std::ranges::fill(traffic_, round.rows(rank_) * choices_);
  } else {
    stream_.copy(traffic_.data(), map_.traffic, traffic_.size() * sizeof(int));
    stream_.synchronize();
    std::exclusive_scan(traffic_.begin(), traffic_.begin() + ranks_, first_returned_.begin(), 0);
    stream_.copy(map_.first_returned, first_returned_.data(), ranks_ * sizeof(int));
  }
  messages_.clear();
  for (int peer = 0; peer < ranks_; ++peer) {
    if (peer == rank_) continue;
    messages_.push_back({peer, bytes_of(map_.computed, first_rows_[peer] * choices_, traffic_[ranks_ + peer]),
                         bytes_of(map_.returned, first_returned_[peer], traffic_[peer])});
  }
  link_->trade(messages_);
}

void Dispatcher::combine(const op::Experts& op, const Label* labels, int first_row, int rows) const {
  const int width = program_.width(op.output);
  stream_.launch(Combine{labels, map_.weights + size_t(first_row) * choices_, choices_, width, rank_,
                         map_.computed.from(first_rows_[rank_] * choices_), map_.returned,
                         map_.first_returned, map_.buffers[index(op.output)].from(first_row)},
                 {rows, divide_up(width, Combine::kThreads)});
}

}  // namespace ballast::cuda
