#include "cluster/mpi/mpi_exchange.h"

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"

namespace ballast {
namespace {

void check(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> reason{};
  int length = 0;
  MPI_Error_string(result, reason.data(), &length);
  fail("{} failed: {}", call, reason.data());
}

int count_of(size_t bytes) {
  if (!std::in_range<int>(bytes)) fail("a message of over 2 GiB: lower --max-num-batched-tokens");
  return static_cast<int>(bytes);
}

// Ranks on one host talk through files, which Open MPI would remove only at an orderly end.
void unlink_shared_segments() {
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    if (line.find("/sm_segment.") != std::string::npos) std::remove(&line[line.find('/')]);
  }
}

// Point to point, because a collective needs the sizes first and cannot name the rank that is late.
// It is never finalized: ranks end by being killed.
class MpiExchange final : public Exchange {
 public:
  explicit MpiExchange(const Timeouts& timeouts) : deadline_(timeouts.stall()) {
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
    check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(MPI_COMM_WORLD, &rank_), "MPI_Comm_rank");
    check(MPI_Comm_size(MPI_COMM_WORLD, &ranks_), "MPI_Comm_size");
    requests_.assign(size_t{2} * ranks_, MPI_REQUEST_NULL);
    statuses_.resize(requests_.size());
    std::vector<Transfer> nothing(ranks_);
    all_to_all(nothing);
    all_to_all(nothing);  // now each knows that all others are connected
    unlink_shared_segments();
    deadline_ = timeouts.longest();
  }

  RankId rank() const override { return static_cast<RankId>(rank_); }
  int rank_count() const override { return ranks_; }

  void start(std::span<Transfer> transfers) override {
    transfers_ = transfers;
    // Each rank begins with its neighbour, so that they do not all send to the same one at once.
    for (int distance = 1; distance < ranks_; ++distance) {
      const int peer = (rank_ + distance) % ranks_;
      const auto [outgoing, incoming] = transfers[peer];
      check(MPI_Irecv(incoming.data(), count_of(incoming.size()), MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                      &requests_[peer]),
            "MPI_Irecv");
      check(MPI_Isend(outgoing.data(), count_of(outgoing.size()), MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                      &requests_[ranks_ + peer]),
            "MPI_Isend");
    }
  }

  void finish() override {
    for (const Clock::time_point start = Clock::now(); !all_done();) {
      const Clock::duration waited = Clock::now() - start;
      if (waited > deadline_) fail("rank {} has not answered for {:g} s", late_rank(), seconds(deadline_));
      // MPI has no way to sleep on a message.
      constexpr std::chrono::milliseconds kSpin{5};
      waited < kSpin ? void(sched_yield()) : std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    for (int peer = 0; peer < ranks_; ++peer) {
      if (peer == rank_) continue;
      int bytes = 0;
      check(MPI_Get_count(&statuses_[peer], MPI_BYTE, &bytes), "MPI_Get_count");
      transfers_[peer].incoming = transfers_[peer].incoming.first(bytes);
    }
  }

 private:
  bool all_done() {
    int done = 0;
    check(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, statuses_.data()),
          "an exchange");
    return done != 0;
  }

  ptrdiff_t late_rank() const {
    const auto is_open = [](MPI_Request request) {
      int done = 0;
      MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
      return done == 0;
    };
    return (std::ranges::find_if(requests_, is_open) - requests_.begin()) % ranks_;
  }

  Clock::duration deadline_;
  int rank_ = 0;
  int ranks_ = 0;
  std::span<Transfer> transfers_;
  std::vector<MPI_Request> requests_;  // to receive from each rank, then to send to each
  std::vector<MPI_Status> statuses_;
};

}  // namespace
}  // namespace ballast

ballast::Exchange* ballast_new_mpi_exchange(const ballast::Timeouts* timeouts) {
  return new ballast::MpiExchange(*timeouts);
}
