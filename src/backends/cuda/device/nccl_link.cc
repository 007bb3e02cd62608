#include <dlfcn.h>
#include <nccl.h>

#include <vector>

#include "backends/cuda/device/checked.h"
#include "backends/cuda/device/device.h"
#include "base/error.h"

namespace ballast::cuda {
namespace {

// NCCL is hundreds of MB, and only ranks with GPUs of their own need it.
void* find(const char* name) {
  static void* const library = dlopen("libnccl.so.2", RTLD_NOW);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr)
    fail("several GPUs need NCCL, and libnccl.so.2 cannot be loaded or has no {}", name);
  return function;
}

#define BALLAST_NCCL(name, ...)                                                \
  do {                                                                         \
    static const auto call = reinterpret_cast<decltype(&(name))>(find(#name)); \
    check_nccl(call(__VA_ARGS__), #name);                                      \
  } while (false)

void check_nccl(ncclResult_t result, const char* call) {
  if (result == ncclSuccess) return;
  fail("{} failed: {}", call,
       reinterpret_cast<decltype(&ncclGetErrorString)>(find("ncclGetErrorString"))(result));
}

// Its communicator is never destroyed: ranks end by being killed. One that hangs is found by its heartbeat.
class NcclLink final : public Link {
 public:
  NcclLink(Stream stream, Exchange& exchange) : stream_(std::move(stream)) {
    const int rank = static_cast<int>(exchange.rank());
    std::vector<ncclUniqueId> ids(exchange.rank_count());
    if (rank == 0) BALLAST_NCCL(ncclGetUniqueId, ids.data());
    std::vector<Exchange::Transfer> transfers;
    for (ncclUniqueId& id : ids)
      transfers.push_back(
          {std::as_bytes(std::span(&ids[rank], 1)), std::as_writable_bytes(std::span(&id, 1))});
    exchange.all_to_all(transfers);
    BALLAST_CUDA(cudaSetDevice(stream_.gpu()));
    BALLAST_NCCL(ncclCommInitRank, &communicator_, exchange.rank_count(), ids[0], rank);
  }

  // Messages between two ranks are matched in their order, and both skip the same empty ones.
  void trade(std::span<const Message> messages) override {
    auto* const stream = static_cast<cudaStream_t>(stream_.handle());
    BALLAST_NCCL(ncclGroupStart);
    for (const auto& [peer, outgoing, incoming] : messages) {
      if (!outgoing.empty())
        BALLAST_NCCL(ncclSend, outgoing.data(), outgoing.size(), ncclUint8, peer, communicator_, stream);
      if (!incoming.empty())
        BALLAST_NCCL(ncclRecv, incoming.data(), incoming.size(), ncclUint8, peer, communicator_, stream);
    }
    BALLAST_NCCL(ncclGroupEnd);
  }

 private:
  Stream stream_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

std::unique_ptr<Link> make_nccl_link(const Stream& stream, Exchange& exchange) {
  return std::make_unique<NcclLink>(stream, exchange);
}

}  // namespace ballast::cuda
