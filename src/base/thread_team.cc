#include "base/thread_team.h"

#include <algorithm>
#include <utility>

#include "base/host.h"

namespace ballast {

ThreadTeam::ThreadTeam(const Options& options)
    : spin_(options.spin), pulse_(options.pulse), shares_(options.threads) {
  const auto settle = [cores = options.cores](int member) {
    if (!cores.empty()) pin_thread({cores[member]});
  };
  for (int member = 1; member < size(); ++member) {
    threads_.emplace_back([this, settle, member] {
      settle(member);
      serve(member);
    });
  }
  settle(0);
}

ThreadTeam::~ThreadTeam() {
  stopping_ = true;
  started_.ring();
}

void ThreadTeam::share(size_t tasks) {
  const uint32_t finished_before = finished_.count();
  unfinished_ = tasks;
  const auto boundary = [&](size_t member) { return static_cast<uint32_t>(tasks * member / shares_.size()); };
  for (size_t member = 0; member < shares_.size(); ++member) {
    shares_[member].unclaimed.store({boundary(member), boundary(member + 1)}, std::memory_order_release);
  }
  started_.ring();
  work_off(0);
  finished_.wait(finished_before, spin_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadTeam::work_off(int member) {
  size_t done = 0;
  for (int distance = 0; distance < size(); ++distance) {
    std::atomic<Range>& unclaimed = shares_[(member + distance) % size()].unclaimed;
    const bool own = distance == 0;
    for (Range range = unclaimed.load(); range.begin < range.end; range = unclaimed.load()) {
      // A claim stalls the core, so short tasks are claimed a few at a time while many remain.
      constexpr uint32_t kMostClaimed = 8;
      const uint32_t count = std::clamp((range.end - range.begin) / 4, 1U, kMostClaimed);
      const Range rest = own ? Range{range.begin + count, range.end} : Range{range.begin, range.end - count};
      if (!unclaimed.compare_exchange_weak(range, rest)) continue;
      const uint32_t first = own ? range.begin : rest.end;
      try {
        for (uint32_t task = first; task < first + count; ++task) call_(work_, task, member);
      } catch (...) {
        const std::scoped_lock lock(failure_mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      done += count;
      if (member == 0) advance();
    }
  }
  if (done != 0 && unfinished_.fetch_sub(done) == done) finished_.ring();
}

void ThreadTeam::serve(int member) {
  for (uint32_t seen = started_.count(); !stopping_; seen = started_.count()) {
    work_off(member);
    started_.wait(seen, spin_);
  }
}

}  // namespace ballast
