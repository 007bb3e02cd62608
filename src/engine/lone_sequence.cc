#include "engine/lone_sequence.h"

#include <numeric>

#include "base/numbers.h"
#include "engine/expert_store.h"

namespace ballast {

LoneSequence::LoneSequence(const Program& program, const WeightSource& weights, IntegerWeights integers,
                           ThreadTeam& team, int most_tokens, const MakeBackend& make_backend)
    : exchange_(SharedMemoryExchange::create_memory().get(), RankId{}, 1, {}) {
  // Out of order, as a pool that has been in use would hand them out.
  for (int page = divide_up(most_tokens, kPageTokens); page > 0; --page)
    pages_.push_back(static_cast<PageId>(page - 1));
  const Topology topology =
      make_topology(std::vector<LayerId>(program.expert_layers.size()), program.experts_per_layer(), 1, 0);
  const Capacity capacity{most_tokens, most_tokens, static_cast<int>(pages_.size()),
                          static_cast<int>(topology.layers.size()) * topology.experts};
  const BackendSetup setup{program, weights, capacity, integers, team, exchange_};
  backend_ = make_backend(setup);
  ExpertStore experts(program, *backend_, RankId{});
  load_model(setup, *backend_, experts, initial_placement(topology), [](double) {});
}

std::span<float* const> LoneSequence::run(int position, std::span<const Token> tokens) {
  StepBatch batch{.tokens = {tokens.begin(), tokens.end()},
                  .runs = {{0, static_cast<int>(tokens.size()), position, pages_}},
                  .output_rows = std::vector<int>(tokens.size())};
  std::iota(batch.output_rows.begin(), batch.output_rows.end(), 0);
  batch.rank_sizes = {batch.size()};
  backend_->start(batch);
  return backend_->finish().logits;
}

}  // namespace ballast
