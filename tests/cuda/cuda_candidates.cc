#include <gtest/gtest.h>

#include "backends/cuda/cuda_backend.h"
#include "backends/harness.h"
#include "base/error.h"

namespace ballast {
namespace {

class NeedsGpu : public testing::Environment {
  void SetUp() override {
    try {
      cuda::list_gpus();
    } catch (const Error& error) {
      GTEST_SKIP() << "needs a GPU: " << error.what();
    }
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const testing::Environment* const kNeedsGpu = testing::AddGlobalTestEnvironment(new NeedsGpu);

}  // namespace

std::vector<Candidate> candidates() {
  return {{.name = "cuda", .make_backend = cuda::make_backend, .rounds_hidden = true}};
}

}  // namespace ballast
