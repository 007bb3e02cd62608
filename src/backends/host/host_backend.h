#pragma once

#include "backends/host/dispatcher.h"
#include "backends/host/routing.h"
#include "backends/host/row_buffer.h"
#include "backends/host/slot_pool.h"
#include "program/backend.h"

namespace ballast {

// The bookkeeping of a back end that works in the host's memory: buffers, pages, slots and routes.
// What derives from it supplies the arithmetic and the layout of weights and pages.
class HostBackend : public Backend {
 public:
  void release(SlotId slot) override { slots_.release(slot); }
  void place(ExpertLayerId layer, ExpertHomes homes) override { homes_[index(layer)] = std::move(homes); }
  void start(const StepBatch& batch) override;
  StepResults finish() override { return {logits_.first(batch_->output_rows.size())}; }
  const ExpertCounts& counts() const override { return counts_; }
  void draw_routes(ExpertLayerId layer, std::span<const double> loads) override;
  void rest(std::span<const PageId> unused) override;

 protected:
  struct Layout {
    size_t page_bytes = 0;
    int result_width = 0;  // of an expert's output, in floats
  };

  HostBackend(const BackendSetup& setup, const Layout& layout);

  // Everything but the matrices and what the arithmetic needs of its own.
  static Footprint footprint(const Program& program, const Capacity& capacity, const Layout& layout);
  static Dispatcher::Shape dispatch_shape(const Program& program, const Capacity& capacity,
                                          const Layout& layout);

  virtual void run_ops() = 0;
  virtual void run_experts(std::span<const ExpertJob> jobs) = 0;
  // Sets `output` to the weighted sum of the results, added in order.
  virtual void combine(std::span<const Choice> choices, std::span<float* const> results,
                       std::span<float> output) const = 0;

  // The part of Route that follows the product, which it expects in router_logits_.
  void choose(const op::Route& op);
  void execute(const op::Experts& op);
  void execute(const op::AwaitExperts& op);
  void execute(const op::KeepOutputs& op);

  // Calls work(row) for each of `rows`, on the team if there are enough to pay for that.
  template <class Work>
  void for_rows(size_t rows, const Work& work) const {
    constexpr size_t kTaskRows = 4;
    team_.run((rows + kTaskRows - 1) / kTaskRows, [&](size_t task, int) {
      for (size_t row = task * kTaskRows; row < std::min(rows, (task + 1) * kTaskRows); ++row) work(row);
    });
  }

  size_t rows() const { return rank_rows_[index(exchange_.rank())]; }
  std::span<float* const> rows(BufferId id) const { return buffer(id).first(rows()); }
  const RowBuffer& buffer(BufferId id) const { return buffers_[index(id)]; }
  std::span<const float> vector(std::optional<VectorId> id) const;
  std::byte* page(PageId id) const { return pages_.data() + index(id) * page_bytes_; }

  const Program& program_;
  const WeightSource& weights_;
  ThreadTeam& team_;
  SlotPool slots_;
  RowBuffer turns_;  // of each row's position: the cosine of each rotary pair, then the sines
  RowBuffer router_logits_;
  RowBuffer logits_;
  const StepBatch* batch_ = nullptr;
  std::vector<StepBatch::Run> runs_;  // the batch's, or what KeepOutputs has left of them

 private:
  // This rank's part of a round of dispatch.
  struct Travelling {
    BufferId output{};
    size_t first_row = 0;
    size_t rows = 0;
  };

  void find_turns();
  std::span<const Choice> choices_of(size_t first_row, size_t rows) const;

  Exchange& exchange_;
  size_t page_bytes_;
  Region pages_;
  Dispatcher dispatcher_;
  std::vector<RowBuffer> buffers_;
  std::vector<std::vector<float>> vectors_;
  std::vector<ExpertHomes> homes_;
  std::vector<std::vector<double>> drawn_loads_;
  uint64_t draws_ = 0;
  std::vector<int> rank_rows_;
  std::vector<int> positions_;
  std::vector<Choice> choices_;  // [row][choice]
  Travelling travelling_;
  ExpertCounts counts_;
};

}  // namespace ballast
