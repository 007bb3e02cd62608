#undef _FORTIFY_SOURCE  // it would refuse a jump to another stack
#include "cuda/emulator/block.h"

#include <ucontext.h>

#include <csetjmp>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/region.h"

namespace ballast::cuda::emulator {
namespace {

struct Barrier {
  int arrived = 0;
  uint32_t round = 0;
};

struct Fiber {
  static constexpr size_t kStackBytes = 128 << 10;

  Thread thread;
  Region stack{kStackBytes};
  jmp_buf place;
  bool has_started = false;
  bool has_ended = false;
  const Barrier* awaited = nullptr;
  uint32_t awaited_round = 0;
};

struct Warp {
  Barrier barrier;
  // A lane may be one meeting ahead of another, and no more.
  std::array<std::array<Offer, 32>, 2> offers;
};

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): swapcontext makes a system call, and this runs billions of
// times
struct Scheduler {
  const Block* block = nullptr;
  const std::function<void()>* kernel = nullptr;
  std::vector<std::unique_ptr<Fiber>> fibers;
  std::vector<Warp> warps;
  Barrier barrier;
  int living = 0;
  Fiber* current = nullptr;
  jmp_buf place;

  void yield() {
    if (_setjmp(current->place) == 0) _longjmp(place, 1);
  }
  void wait(Barrier& awaited, int members) {
    if (++awaited.arrived == members) return release(awaited);
    current->awaited = &awaited;
    current->awaited_round = awaited.round;
    yield();
  }
  static void release(Barrier& awaited) { awaited = {0, awaited.round + 1}; }
  void resume(Fiber& fiber);
};

thread_local Scheduler scheduler;

[[noreturn]] void live() {
  while (true) {
    (*scheduler.kernel)();
    scheduler.current->has_ended = true;
    if (--scheduler.living == scheduler.barrier.arrived) Scheduler::release(scheduler.barrier);
    scheduler.yield();
  }
}

[[gnu::noinline]] void start(Fiber& fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = fiber.stack.size()};
  makecontext(&context, live, 0);
  setcontext(&context);
}

void Scheduler::resume(Fiber& fiber) {
  current = &fiber;
  fiber.awaited = nullptr;
  if (_setjmp(place) != 0) return;
  if (std::exchange(fiber.has_started, true)) _longjmp(fiber.place, 1);
  start(fiber);
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

}  // namespace

void run_block(const Block& block, int threads, const std::function<void()>& kernel) {
  Scheduler& own = scheduler;
  own.block = &block;
  own.kernel = &kernel;
  own.living = threads;
  own.barrier = {};
  own.warps.resize(threads / 32);
  while (std::ssize(own.fibers) < threads) own.fibers.push_back(std::make_unique<Fiber>());
  for (int number = 0; number < threads; ++number) {
    Fiber& fiber = *own.fibers[number];
    fiber.thread.index = number;
    fiber.thread.collectives = 0;
    if (!fiber.thread.copies.empty()) fiber.thread.copies.clear();
    fiber.has_ended = false;
  }
  // A warp goes as far as it can before the next begins.
  while (own.living != 0) {
    bool any_moved = false;
    for (int first = 0; first < threads; first += 32) {
      for (bool moved = true; std::exchange(moved, false);) {
        for (int number = first; number < first + 32; ++number) {
          Fiber& fiber = *own.fibers[number];
          if (fiber.has_ended || (fiber.awaited != nullptr && fiber.awaited->round == fiber.awaited_round))
            continue;
          own.resume(fiber);
          any_moved = moved = true;
        }
      }
    }
    if (!any_moved) fail("{} threads of a block wait for each other", own.living);
  }
}

const Block& this_block() { return *scheduler.block; }
Thread& this_thread() { return scheduler.current->thread; }
void wait_for_block() { scheduler.wait(scheduler.barrier, scheduler.living); }

const std::array<Offer, 32>& meet_warp(const Offer& offer) {
  Thread& thread = this_thread();
  Warp& warp = scheduler.warps[thread.index / 32];
  auto& offers = warp.offers[thread.collectives++ % 2];
  offers[thread.index % 32] = offer;
  scheduler.wait(warp.barrier, 32);
  return offers;
}

}  // namespace ballast::cuda::emulator
