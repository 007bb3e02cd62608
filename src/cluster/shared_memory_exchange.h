#pragma once

#include <optional>
#include <vector>

#include "base/descriptor.h"
#include "base/doorbell.h"
#include "base/region.h"
#include "program/exchange.h"

namespace ballast {

// An Exchange between the threads or processes of one host, through a ring of bytes for each pair.
class SharedMemoryExchange final : public Exchange {
 public:
  struct Patience {
    Clock::duration spin{};
    Clock::duration deadline = std::chrono::minutes(5);  // the slowest rank's layer may be very slow
  };

  // A file with no name, so that nothing is left behind however the ranks end.
  static Descriptor create_memory();
  static size_t bytes(int ranks);
  // Ends all waiting with an error, for ranks that are threads and cannot be killed.
  static void close(int memory, int ranks);

  SharedMemoryExchange(int memory, RankId rank, int ranks, const Patience& patience);

  RankId rank() const override { return rank_; }
  int rank_count() const override { return static_cast<int>(progress_.size()); }
  void start(std::span<Transfer> transfers) override;
  void finish() override;

 private:
  class Ring;

  // Each message is its length and then its bytes.
  struct Progress {
    uint64_t outgoing_length = 0;
    uint64_t incoming_length = 0;
    size_t sent = 0;
    size_t received = 0;

    bool done() const {
      return sent == sizeof(uint64_t) + outgoing_length && received == sizeof(uint64_t) + incoming_length;
    }
  };

  // The one after the last rank's says that the exchange is closed.
  Doorbell& doorbell(size_t rank) const { return memory_.data<Doorbell>()[rank]; }
  Ring ring(size_t from, size_t to) const;
  bool advance(size_t peer, const Transfer& transfer);
  // Moves all that can be moved without waiting. Returns a rank that is still awaited.
  std::optional<size_t> advance_all();

  Region memory_;
  RankId rank_;
  Patience patience_;
  std::span<Transfer> transfers_;
  std::vector<Progress> progress_;
};

}  // namespace ballast
