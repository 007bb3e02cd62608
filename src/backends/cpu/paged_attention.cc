#include "backends/cpu/paged_attention.h"

#include <algorithm>

namespace ballast::cpu {

PagedAttention::PagedAttention(const Program& program, ThreadTeam& team, std::byte* pages)
    : program_(program), team_(team), pages_(pages), page_bytes_(0) {
  int most_width = 0;
  for (const CacheShape& cache : program.caches) {
    cache_offsets_.push_back(page_bytes_);
    page_bytes_ += cache.heads * HeadCache::bytes(cache);
    most_width = std::max({most_width, cache.key_width, cache.value_width});
  }
  for (int member = 0; member < team.size(); ++member) workspaces_.emplace_back(most_width);
}

size_t PagedAttention::page_bytes(const Program& program) {
  size_t total = 0;
  for (const CacheShape& cache : program.caches) total += cache.heads * HeadCache::bytes(cache);
  return total;
}

HeadCache PagedAttention::head_cache(CacheId cache, int head, const StepBatch::Run& run) const {
  const CacheShape& shape = program_.caches[index(cache)];
  return {shape, pages_ + cache_offsets_[index(cache)] + head * HeadCache::bytes(shape), page_bytes_,
          run.pages};
}

void PagedAttention::append(Runs runs, CacheId cache, Rows keys, int key_width, Rows rest) const {
  const CacheShape& shape = program_.caches[index(cache)];
  team_.run(runs.size() * shape.heads, [&](size_t task, int) {
    const StepBatch::Run& run = runs[task / shape.heads];
    const int head = static_cast<int>(task % shape.heads);
    const HeadCache cached = head_cache(cache, head, run);
    for (int i = 0; i < run.rows; ++i) {
      const int row = run.first_row + i;
      const int position = run.first_position + i;
      store_key(cached, position, 0, {keys[row] + head * key_width, size_t(key_width)});
      if (shape.value_width == 0) {
        store_key(cached, position, key_width, {rest[row], size_t(shape.key_width - key_width)});
      } else {
        store_value(cached, position, {rest[row] + head * shape.value_width, size_t(shape.value_width)});
      }
    }
  });
}

void PagedAttention::plan(Runs runs, const Request& request, int most_queries) {
  const int cached_heads = program_.caches[index(request.cache)].heads;
  const int group = request.heads / cached_heads;
  const int end_row = request.first_row + static_cast<int>(request.queries.size());
  tasks_.clear();
  for (const StepBatch::Run& run : runs) {
    const int first = std::max(0, request.first_row - run.first_row) * group;
    const int count = std::min(run.rows, end_row - run.first_row) * group - first;
    const int parts = divide_up(std::max(count, 0), most_queries);
    for (int head = 0; head < cached_heads; ++head) {
      for (int part = 0; part < parts; ++part) {
        const auto boundary = [&](int64_t at) { return first + static_cast<int>(count * at / parts); };
        tasks_.push_back({&run, head, boundary(part), boundary(part + 1)});
      }
    }
  }
}

void PagedAttention::attend(Runs runs, const Request& request) {
  // Queries that go together read their keys once, so they are parted only to give every thread work.
  int most_queries = kMostQueries;
  do {
    plan(runs, request, most_queries);
    most_queries /= 2;
  } while (std::ssize(tasks_) < team_.size() && most_queries > 0);

  const CacheShape& shape = program_.caches[index(request.cache)];
  const int group = request.heads / shape.heads;
  team_.run(tasks_.size(), [&](size_t number, int member) {
    const Task& task = tasks_[number];
    std::array<Query, kMostQueries> queries;
    size_t count = 0;
    for (int query = task.first_query; query < task.end_query; ++query) {
      const int token = query / group;
      const int row = task.run->first_row + token - request.first_row;
      const int head = task.head * group + query % group;
      queries[count++] = {request.queries[row] + head * shape.key_width,
                          request.outputs[row] + head * request.output_width,
                          task.run->first_position + token};
    }
    cpu::attend(head_cache(request.cache, task.head, *task.run), {queries.data(), count}, request.scale,
                request.output_width, workspaces_[member]);
  });
}

}  // namespace ballast::cpu
