#pragma once

#include <vector>

#include "backends/cpu/kernels/attention.h"
#include "base/thread_team.h"

namespace ballast::cpu {

// Keeps keys and values in the pages, and shares a step's attention among the team.
class PagedAttention {
 public:
  using Runs = std::span<const StepBatch::Run>;

  PagedAttention(const Program& program, ThreadTeam& team, std::byte* pages);
  static size_t page_bytes(const Program& program);

  // Appends each row of the step. In a latent cache, which has no values, `rest` is the end of the key.
  void append(Runs runs, CacheId cache, Rows keys, int key_width, Rows rest) const;

  struct Request {
    CacheId cache;
    int first_row = 0;  // of the step, where `queries` and `outputs` begin
    Rows queries;
    Rows outputs;
    int heads = 0;
    int output_width = 0;  // of one head
    float scale = 1;
  };
  void attend(Runs runs, const Request& request);

 private:
  // The queries of one run that share a cached head are numbered token by token.
  struct Task {
    const StepBatch::Run* run;
    int head;
    int first_query;
    int end_query;
  };

  HeadCache head_cache(CacheId cache, int head, const StepBatch::Run& run) const;
  void plan(Runs runs, const Request& request, int most_queries);

  const Program& program_;
  ThreadTeam& team_;
  std::byte* pages_;
  size_t page_bytes_;
  std::vector<size_t> cache_offsets_;
  std::vector<AttentionWorkspace> workspaces_;
  std::vector<Task> tasks_;
};

}  // namespace ballast::cpu
