#pragma once

#include "backends/cuda/bounds.h"
#include "backends/cuda/products.h"
#include "program/dispatch.h"

namespace ballast::cuda {

// Enqueues one layer's experts. Every rank gets every token with its labels, and sends back a row for each
// label that named it. In a graph those messages have their greatest size; elsewhere the host reads the
// counts.
class Dispatcher {
 public:
  Dispatcher(const BackendSetup& setup, const MemoryMap& map, const Stream& stream);

  // Whether a step with this many rows on each rank can be captured.
  bool can_pad(int rows) const;
  // Before launching a padded step.
  void prepare_padded(int rows);

  // The tokens are in the map's `narrow`, and their labels in `chosen`.
  void run(const op::Experts& op, const Bounds& bounds);

 private:
  void work(const op::Experts& op, const Label* labels, int rows) const;
  void run_round(const op::Experts& op, const DispatchRound& round, bool is_padded);
  void write_first_rows(const DispatchRound& round);
  void send_back(const DispatchRound& round, bool is_padded);
  void combine(const op::Experts& op, const Label* labels, int first_row, int rows) const;

  const Program& program_;
  const MemoryMap& map_;
  const Stream& stream_;
  const int rank_;
  const int ranks_;
  const int capacity_rows_;
  const int choices_;
  const bool over_nccl_;
  std::vector<std::array<ProductShape, 2>> shapes_;  // by layer
  std::unique_ptr<Link> link_;
  std::vector<int> first_rows_;      // as on the device
  std::vector<int> first_returned_;  // likewise
  std::vector<int> traffic_;
  std::vector<Link::Message> messages_;
};

}  // namespace ballast::cuda
