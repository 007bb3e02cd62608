#pragma once

#include <functional>

#include "backends/cuda/dispatcher.h"

namespace ballast::cuda {

// A program as launches. Consecutive ops that need only their own row become one.
class LaunchList {
 public:
  LaunchList(const Program& program, const MemoryMap& map, const Stream& stream, Dispatcher& dispatcher);

  // `keeps_all` says that every row is an output.
  void enqueue(const std::array<Bounds, 2>& bounds, bool keeps_all) const;

 private:
  struct Launch {
    std::function<void(const Bounds&)> enqueue;
    size_t view;
    bool only_to_drop_rows = false;
  };

  void compile(const op::Embed& op);
  void compile(const op::Norm& op);
  void compile(const op::Linear& op);
  void compile(const op::Add& op);
  void compile(const op::Clip& op);
  void compile(const op::Gate& op);
  void compile(const op::Rotate& op);
  void compile(const op::Remember& op);
  void compile(const op::Attention& op);
  void compile(const op::LatentAttention& op);
  void compile(const op::GatedFfn& op);
  void compile(const op::Route& op);
  void compile(const op::Experts& op);
  void compile(const op::AwaitExperts& /*op*/) {}
  void compile(const op::KeepOutputs& op);
  void compile(const op::Logits& op);

  void add(const row::Step& step);
  void add(std::function<void(const Bounds&)> enqueue);
  void add(const std::vector<Product>& products);
  void add(Attention attention);
  void end_rowwise();
  // Rounds a buffer for the tensor cores, and returns a product that has it as its inputs.
  Product reading(BufferId buffer);
  Product product_of(Product base, const Projection& projection, Rows<float> outputs) const;

  Rows<float> rows(BufferId buffer) const { return map_.buffers[index(buffer)]; }
  const float* vector(std::optional<VectorId> id) const { return id ? map_.vectors[index(*id)] : nullptr; }
  const StepView* view() const;

  const Program& program_;
  const MemoryMap& map_;
  const Stream& stream_;
  Dispatcher& dispatcher_;
  std::vector<Launch> launches_;

  // While compiling.
  size_t view_ = 0;
  std::vector<row::Step> row_steps_;
  std::vector<Product> products_;
  std::optional<BufferId> routed_;  // whose rounded rows the router's product has left in place
};

}  // namespace ballast::cuda
