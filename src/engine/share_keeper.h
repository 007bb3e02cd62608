#pragma once

#include <array>

#include "cluster/messages.h"
#include "placement/shares.h"
#include "program/exchange.h"

namespace ballast {

// Keeps the replicas' shares in step with the routers' recent counts. All ranks make the same calls at the
// same steps and pool their counts, so they hold the same shares.
class ShareKeeper {
 public:
  ShareKeeper(const Placement& placement, const Program& program, Exchange& exchange);

  void place(const LayerChange& change);

  // Brings a few layers up to date, more for a larger step, and returns the shares for this step.
  // `own_tokens` are this rank's counts so far, as [layer][expert].
  std::span<const Shares> refresh(std::span<const StepSize> sizes, bool reads_prompt,
                                  std::span<const uint64_t> own_tokens);

 private:
  // Steps that read prompts pay for tokens, and the others mostly for experts, so each kind has its own.
  struct Table {
    double rows = 0;  // on all ranks, in the last such step
    std::vector<Shares> layers;
    size_t next_layer = 0;
    double credit = 0;  // in layers
  };

  void pool_counts(std::span<const size_t> layers, std::span<const uint64_t> own_tokens);
  void share(Table& table, size_t layer) const;

  Exchange& exchange_;
  size_t experts_;
  int experts_per_token_;
  Placement placement_;
  std::vector<bool> has_replicas_;
  Loads recent_;
  std::vector<uint64_t> pooled_tokens_;  // this rank's, when they were last sent
  std::array<Table, 2> tables_;
};

}  // namespace ballast
