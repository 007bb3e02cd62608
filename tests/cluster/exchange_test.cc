#include <gmock/gmock.h>

#include <thread>

#include "base/numbers.h"
#include "cluster/shared_memory_exchange.h"

namespace ballast {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr size_t kLongest = 300'000;  // more than a ring holds

std::vector<std::byte> message(int round, int from, int to) {
  const uint64_t key = (round * 10 + from) * 10 + to;
  std::vector<std::byte> bytes(round % 3 == 0 ? random_bits(key, 0) % kLongest : random_bits(key, 0) % 3);
  for (size_t i = 0; i < bytes.size(); i += 97) bytes[i] = static_cast<std::byte>(random_bits(key, i + 1));
  return bytes;
}

TEST(SharedMemoryExchange, DeliversMessagesOfAnySize) {
  constexpr int kRanks = 5;
  const Descriptor memory = SharedMemoryExchange::create_memory();
  const auto take_part = [&](int rank) {
    SharedMemoryExchange exchange(memory.get(), static_cast<RankId>(rank), kRanks, {});
    std::vector rooms(kRanks, std::vector<std::byte>(kLongest));
    std::vector<std::vector<std::byte>> outgoing(kRanks);
    std::vector<Exchange::Transfer> transfers(kRanks);
    for (int round = 0; round < 30; ++round) {
      for (int peer = 0; peer < kRanks; ++peer)
        transfers[peer] = {outgoing[peer] = message(round, rank, peer), rooms[peer]};
      exchange.all_to_all(transfers);
      for (int peer = 0; peer < kRanks; ++peer) {
        EXPECT_TRUE(peer == rank || std::ranges::equal(transfers[peer].incoming, message(round, peer, rank)));
      }
    }
  };
  std::array<std::jthread, kRanks> ranks;
  for (int rank = 0; rank < kRanks; ++rank) ranks[rank] = std::jthread(take_part, rank);
}

TEST(SharedMemoryExchange, NamesTheRankThatIsLateOrSendsTooMuch) {
  const Descriptor memory = SharedMemoryExchange::create_memory();
  const SharedMemoryExchange::Patience patience{.deadline = std::chrono::milliseconds(1)};
  const std::array<std::byte, 4> bytes{};
  std::vector<Exchange::Transfer> transfers(2, {.outgoing = bytes});
  EXPECT_THAT([&] { SharedMemoryExchange(memory.get(), RankId{0}, 2, patience).all_to_all(transfers); },
              ThrowsMessage<Error>(HasSubstr("rank 1 has not answered")));
  EXPECT_THAT([&] { SharedMemoryExchange(memory.get(), RankId{1}, 2, patience).all_to_all(transfers); },
              ThrowsMessage<Error>(HasSubstr("rank 0 sent 4 bytes where 0 fit")));
}

TEST(SharedMemoryExchange, ClosingEndsAWait) {
  const Descriptor memory = SharedMemoryExchange::create_memory();
  std::vector<Exchange::Transfer> transfers(2);
  const std::jthread closer([&] { SharedMemoryExchange::close(memory.get(), 2); });
  EXPECT_THAT([&] { SharedMemoryExchange(memory.get(), RankId{0}, 2, {}).all_to_all(transfers); },
              ThrowsMessage<Error>(HasSubstr("closing")));
}

}  // namespace
}  // namespace ballast
