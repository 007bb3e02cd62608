#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "backends/cuda/kernels/types.h"
#include "program/exchange.h"

// What the back end uses of CUDA's runtime and of NCCL. Every call is checked, and throws Error.
namespace ballast::cuda {

// Every architecture that we build for grants a block this much.
inline constexpr size_t kMostSharedBytes = 98 << 10;

using Memory = std::shared_ptr<std::byte>;
Memory allocate(int gpu, size_t bytes);
Memory allocate_pinned(int gpu, size_t bytes);

struct Grid {
  int x = 1;
  int y = 1;
  int z = 1;
};

// Any one thread at a time may use it.
class Stream {
 public:
  using Graph = std::shared_ptr<void>;
  using Mark = std::shared_ptr<void>;

  explicit Stream(int gpu);

  // Between any memories. Ordinary memory of the host may be reused once the call has returned.
  void copy(void* to, const void* from, size_t bytes) const;
  // `lines` runs of `bytes` that follow each other, to places `stride` apart.
  void scatter(void* to, size_t stride, const void* from, size_t bytes, size_t lines) const;
  void zero(void* place, size_t bytes) const;
  // For those of BALLAST_FOR_EACH_KERNEL. An empty grid does nothing.
  template <class Kernel>
  void launch(const Kernel& kernel, Grid grid, size_t shared_bytes = 0) const;
  void synchronize() const;
  // To wait for what has been enqueued so far, and not for what follows.
  Mark mark() const;
  void wait_for(const Mark& mark) const;

  // Records what `enqueue` puts on this stream, without running it.
  Graph capture(const std::function<void()>& enqueue) const;
  void replay(const Graph& graph) const;

  int gpu() const { return gpu_; }
  void* handle() const { return handle_.get(); }

 private:
  int gpu_;
  std::shared_ptr<void> handle_;
};

// Moves bytes between the devices of the ranks, in the order of a stream.
class Link {
 public:
  // Both sides know the sizes.
  struct Message {
    int peer;
    std::span<const std::byte> outgoing;
    std::span<std::byte> incoming;
  };

  virtual ~Link() = default;
  // One message or more for each peer, and for all peers the same number.
  virtual void trade(std::span<const Message> messages) = 0;
};

// Its trades can be captured. The ranks find each other through `exchange`.
std::unique_ptr<Link> make_nccl_link(const Stream& stream, Exchange& exchange);

}  // namespace ballast::cuda
