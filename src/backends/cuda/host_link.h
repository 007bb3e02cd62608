#pragma once

#include <vector>

#include "backends/cuda/device/device.h"

namespace ballast::cuda {

// By way of the host's exchange, for ranks that share a GPU, which NCCL refuses. It waits for the stream, so
// it cannot be captured.
class HostLink final : public Link {
 public:
  HostLink(const Stream& stream, Exchange& exchange)
      : stream_(stream),
        exchange_(exchange),
        outgoing_(exchange.rank_count()),
        incoming_(outgoing_),
        transfers_(outgoing_.size()) {}

  void trade(std::span<const Message> messages) override;

 private:
  const Stream& stream_;
  Exchange& exchange_;
  std::vector<std::vector<std::byte>> outgoing_;
  std::vector<std::vector<std::byte>> incoming_;
  std::vector<Exchange::Transfer> transfers_;
};

}  // namespace ballast::cuda
