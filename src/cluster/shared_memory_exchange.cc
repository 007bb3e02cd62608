#include "cluster/shared_memory_exchange.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"

namespace ballast {
namespace {

struct RingEnds {
  alignas(64) std::atomic<uint64_t> written;
  alignas(64) std::atomic<uint64_t> read;
};

// A rank's rings together stay about the size of a core's cache.
size_t ring_bytes(int ranks) { return std::max<size_t>(std::bit_floor(size_t{1 << 20} / ranks), 16 << 10); }

}  // namespace

// One writer and one reader. Both calls move what they can without waiting, and say how much that was.
class SharedMemoryExchange::Ring {
 public:
  Ring(std::byte* start, size_t size)
      : ends_(*reinterpret_cast<RingEnds*>(start)), bytes_(start + sizeof(RingEnds), size) {}

  size_t write(std::span<const std::byte> source) const {
    if (source.empty()) return 0;
    const uint64_t written = ends_.written.load(std::memory_order_relaxed);
    const auto room =
        stretch(written, std::min(source.size(), bytes_.size() - (written - ends_.read.load())));
    std::memcpy(room.data(), source.data(), room.size());
    ends_.written.store(written + room.size(), std::memory_order_release);
    return room.size();
  }

  size_t read(std::span<std::byte> destination) const {
    const uint64_t read = ends_.read.load(std::memory_order_relaxed);
    const auto waiting = stretch(read, std::min(destination.size(), ends_.written.load() - read));
    if (waiting.empty()) return 0;
    std::memcpy(destination.data(), waiting.data(), waiting.size());
    ends_.read.store(read + waiting.size(), std::memory_order_release);
    return waiting.size();
  }

 private:
  // A part of the ring at a time, so that the other side works meanwhile.
  std::span<std::byte> stretch(uint64_t position, size_t most) const {
    const size_t offset = position % bytes_.size();
    return bytes_.subspan(offset, std::min({most, bytes_.size() - offset, bytes_.size() / 4}));
  }

  RingEnds& ends_;
  std::span<std::byte> bytes_;
};

size_t SharedMemoryExchange::bytes(int ranks) {
  return (ranks + 1) * sizeof(Doorbell) + ranks * ranks * (sizeof(RingEnds) + ring_bytes(ranks));
}

void SharedMemoryExchange::close(int memory, int ranks) {
  const Region shared = Region::shared(memory, bytes(ranks));
  for (int bell = ranks; bell >= 0; --bell) shared.data<Doorbell>()[bell].ring();
}

Descriptor SharedMemoryExchange::create_memory() {
  return {memfd_create("ballast-ranks", MFD_CLOEXEC), "cannot create the ranks' shared memory"};
}

SharedMemoryExchange::SharedMemoryExchange(int memory, RankId rank, int ranks, const Patience& patience)
    : memory_(Region::shared(memory, bytes(ranks))), rank_(rank), patience_(patience), progress_(ranks) {}

SharedMemoryExchange::Ring SharedMemoryExchange::ring(size_t from, size_t to) const {
  const size_t size = ring_bytes(rank_count());
  const size_t before = (from * rank_count() + to) * (sizeof(RingEnds) + size);
  return {memory_.data() + (rank_count() + 1) * sizeof(Doorbell) + before, size};
}

bool SharedMemoryExchange::advance(size_t peer, const Transfer& transfer) {
  constexpr size_t kLength = sizeof(uint64_t);
  Progress& progress = progress_[peer];
  const size_t before = progress.sent + progress.received;

  const Ring outgoing = ring(index(rank_), peer);
  if (progress.sent < kLength) {
    progress.sent +=
        outgoing.write(std::as_bytes(std::span(&progress.outgoing_length, 1)).subspan(progress.sent));
  }
  if (progress.sent >= kLength)
    progress.sent += outgoing.write(transfer.outgoing.subspan(progress.sent - kLength));

  const Ring incoming = ring(peer, index(rank_));
  if (progress.received < kLength) {
    progress.received += incoming.read(
        std::as_writable_bytes(std::span(&progress.incoming_length, 1)).subspan(progress.received));
  }
  if (progress.received >= kLength) {
    if (progress.incoming_length > transfer.incoming.size()) {
      fail("rank {} sent {} bytes where {} fit", peer, progress.incoming_length, transfer.incoming.size());
    }
    progress.received +=
        incoming.read(transfer.incoming.first(progress.incoming_length).subspan(progress.received - kLength));
  }

  if (progress.sent + progress.received == before) return false;
  doorbell(peer).ring();
  return true;
}

std::optional<size_t> SharedMemoryExchange::advance_all() {
  std::optional<size_t> awaited;
  for (bool moved = true; moved;) {
    moved = false;
    awaited.reset();
    for (size_t peer = 0; peer < progress_.size(); ++peer) {
      if (peer == index(rank_) || progress_[peer].done()) continue;
      moved |= advance(peer, transfers_[peer]);
      if (!progress_[peer].done()) awaited = peer;
    }
  }
  return awaited;
}

void SharedMemoryExchange::start(std::span<Transfer> transfers) {
  transfers_ = transfers;
  for (size_t peer = 0; peer < progress_.size(); ++peer) progress_[peer] = {transfers[peer].outgoing.size()};
  advance_all();
}

void SharedMemoryExchange::finish() {
  const size_t own = index(rank_);
  while (true) {
    const uint32_t seen = doorbell(own).count();
    const std::optional<size_t> awaited = advance_all();
    if (!awaited) break;
    if (doorbell(rank_count()).count() != 0) fail("the ranks are closing");
    if (!doorbell(own).wait(seen, patience_.spin, Clock::now() + patience_.deadline))
      fail("rank {} has not answered for {:.3g} s", *awaited, seconds(patience_.deadline));
  }
  for (size_t peer = 0; peer < progress_.size(); ++peer) {
    if (peer != own)
      transfers_[peer].incoming = transfers_[peer].incoming.first(progress_[peer].incoming_length);
  }
}

}  // namespace ballast
