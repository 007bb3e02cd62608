#include "backends/cuda/host_link.h"

#include <utility>

namespace ballast::cuda {

void HostLink::trade(std::span<const Message> messages) {
  // The buffers are sized first, since they must not move under a copy.
  std::vector<size_t> sent(transfers_.size());
  std::vector<size_t> received(transfers_.size());
  for (const auto& [peer, outgoing, incoming] : messages)
    sent[peer] += outgoing.size(), received[peer] += incoming.size();
  for (size_t peer = 0; peer < transfers_.size(); ++peer) {
    outgoing_[peer].resize(std::exchange(sent[peer], 0));
    incoming_[peer].resize(std::exchange(received[peer], 0));
    transfers_[peer] = {outgoing_[peer], incoming_[peer]};
  }
  for (const auto& [peer, outgoing, incoming] : messages)
    stream_.copy(outgoing_[peer].data() + std::exchange(sent[peer], sent[peer] + outgoing.size()),
                 outgoing.data(), outgoing.size());
  stream_.synchronize();
  exchange_.all_to_all(transfers_);
  for (const auto& [peer, outgoing, incoming] : messages)
    stream_.copy(incoming.data(),
                 incoming_[peer].data() + std::exchange(received[peer], received[peer] + incoming.size()),
                 incoming.size());
}

}  // namespace ballast::cuda
