// backends/cuda/device, for the host. It pretends to have three GPUs.
#include "backends/cuda/device/device.h"

#include <sys/mman.h>

#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "backends/cuda/cuda_backend.h"
#include "base/error.h"
#include "base/numbers.h"
#include "cuda/emulator/primitives.h"
// The kernels come after the primitives.
#include "backends/cuda/kernels/all.cuh"

namespace ballast::cuda {
namespace {

using Work = std::vector<std::function<void()>>;
// Work is done as late as it may be, so that a missing wait shows.
struct StreamState {
  std::optional<Work> captured;
  std::deque<std::function<void()>> queued;
  size_t done = 0;
  bool is_eager = false;

  size_t enqueued() const { return done + queued.size(); }
  void work_until(size_t count) {
    for (; done < count; ++done, queued.pop_front()) queued.front()();
  }
};

StreamState& state_of(const Stream& stream) { return *static_cast<StreamState*>(stream.handle()); }

void enqueue(const Stream& stream, std::function<void()> work) {
  StreamState& state = state_of(stream);
  if (state.captured) return state.captured->push_back(std::move(work));
  state.queued.push_back(std::move(work));
  if (state.is_eager) stream.synchronize();
}

std::mutex allocations_mutex;
std::map<const void*, const void*> allocations;  // the start of each, by its end

bool is_pageable(const void* place) {
  const std::lock_guard lock(allocations_mutex);
  const auto found = allocations.upper_bound(place);
  return found == allocations.end() || place < found->second;
}

// It ends at a page that cannot be touched, and holds NaN until it is written.
Memory guarded(size_t bytes) {
  constexpr size_t kPage = 4096;
  bytes = round_up(bytes, 16);
  const size_t mapped = round_up(bytes, kPage) + kPage;
  auto* const start = static_cast<std::byte*>(
      mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + mapped - kPage, kPage, PROT_NONE);
  std::byte* const memory = start + mapped - kPage - bytes;
  std::memset(memory, 0xff, bytes);
  const std::lock_guard lock(allocations_mutex);
  allocations[memory + bytes] = memory;
  return {memory, [=](std::byte*) {
            const std::lock_guard again(allocations_mutex);
            allocations.erase(memory + bytes);
            munmap(start, mapped);
          }};
}

class EmulatedNccl final : public Link {
 public:
  // It borrows the ranks' exchange, so all of them must trade at the same point.
  EmulatedNccl(Stream stream, Exchange& exchange) : stream_(std::move(stream)), exchange_(exchange) {
    state_of(stream_).is_eager = true;
  }

  void trade(std::span<const Message> given) override {
    enqueue(stream_, [this, messages = std::vector(given.begin(), given.end())] {
      const size_t each = messages.size() / (exchange_.rank_count() - 1);
      for (size_t turn = 0; turn < each; ++turn) {
        std::vector<Exchange::Transfer> transfers(exchange_.rank_count());
        for (size_t at = turn; at < messages.size(); at += each)
          transfers[messages[at].peer] = {messages[at].outgoing, messages[at].incoming};
        exchange_.all_to_all(transfers);
        for (size_t at = turn; at < messages.size(); at += each) {
          if (transfers[messages[at].peer].incoming.size() != messages[at].incoming.size())
            fail("NCCL would hang: the sizes differ");
        }
      }
    });
  }

 private:
  Stream stream_;
  Exchange& exchange_;
};

}  // namespace

std::vector<Gpu> list_gpus() { return {3, {"emulated", size_t{1} << 30}}; }
Memory allocate(int /*gpu*/, size_t bytes) { return guarded(bytes); }
Memory allocate_pinned(int /*gpu*/, size_t bytes) { return guarded(bytes); }
std::unique_ptr<Link> make_nccl_link(const Stream& stream, Exchange& exchange) {
  return std::make_unique<EmulatedNccl>(stream, exchange);
}

Stream::Stream(int gpu) : gpu_(gpu), handle_(std::make_shared<StreamState>()) {}

void Stream::copy(void* to, const void* from, size_t bytes) const {
  if (bytes == 0) return;
  if (!is_pageable(from)) return enqueue(*this, [=] { std::memcpy(to, from, bytes); });
  enqueue(*this, [to, staged = std::string(static_cast<const char*>(from), bytes)] {
    staged.copy(static_cast<char*>(to), staged.size());
  });
}

void Stream::scatter(void* to, size_t stride, const void* from, size_t bytes, size_t lines) const {
  if (bytes > stride) fail("lines overlap");
  for (size_t line = 0; line < lines; ++line)
    copy(static_cast<std::byte*>(to) + line * stride, static_cast<const std::byte*>(from) + line * bytes,
         bytes);
}

void Stream::zero(void* place, size_t bytes) const {
  enqueue(*this, [=] { std::memset(place, 0, bytes); });
}

void Stream::synchronize() const { wait_for(mark()); }

Stream::Mark Stream::mark() const { return std::make_shared<size_t>(state_of(*this).enqueued()); }

void Stream::wait_for(const Mark& mark) const {
  if (state_of(*this).captured) fail("a stream cannot be waited for while it is captured");
  state_of(*this).work_until(*static_cast<const size_t*>(mark.get()));
}

Stream::Graph Stream::capture(const std::function<void()>& enqueue) const {
  state_of(*this).captured.emplace();
  enqueue();
  return std::make_shared<Work>(*std::exchange(state_of(*this).captured, {}));
}

void Stream::replay(const Graph& graph) const {
  for (const auto& work : *static_cast<const Work*>(graph.get())) enqueue(*this, work);
}

template <class Kernel>
void Stream::launch(const Kernel& kernel, Grid grid, size_t shared_bytes) const {
  static_assert(sizeof(Kernel) <= 4096);
  if (shared_bytes > kMostSharedBytes || grid.y > 65535) fail("a launch is beyond the GPU's limits");
  enqueue(*this, [=] {
    thread_local const Memory shared = guarded(kMostSharedBytes);
    emulator::Block block{.grid = {grid.x, grid.y, grid.z},
                          .shared = shared.get() + kMostSharedBytes - round_up(shared_bytes, 16)};
    // Blocks run in no promised order, so these go backwards.
    for (int number = grid.x * grid.y * grid.z - 1; number >= 0; --number) {
      block.index = {number % grid.x, number / grid.x % grid.y, number / grid.x / grid.y};
      std::memset(block.shared, 0xff, shared_bytes);
      emulator::run_block(block, Kernel::kThreads, [&] { run(kernel); });
    }
  });
}
#define BALLAST_INSTANTIATE(Kernel) template void Stream::launch(const Kernel&, Grid, size_t) const;
BALLAST_FOR_EACH_KERNEL(BALLAST_INSTANTIATE)

}  // namespace ballast::cuda
