#pragma once

#include <memory>

#include "cluster/shared_memory_exchange.h"
#include "program/backend.h"

namespace ballast {

// A whole model on one back end, with no scheduler: the logits of every token of one sequence, for
// comparing back ends and weight formats.
class LoneSequence {
 public:
  using MakeBackend = std::function<std::unique_ptr<Backend>(const BackendSetup&)>;

  LoneSequence(const Program& program, const WeightSource& weights, IntegerWeights integers, ThreadTeam& team,
               int most_tokens, const MakeBackend& make_backend);

  // Goes on from `position`, forgetting whatever came after it. The logits last until the next call.
  std::span<float* const> run(int position, std::span<const Token> tokens);

 private:
  SharedMemoryExchange exchange_;
  std::vector<PageId> pages_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace ballast
