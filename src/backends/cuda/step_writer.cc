#include "backends/cuda/step_writer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cuda/kernels/launches.h"
#include "base/error.h"
#include "base/numbers.h"

namespace ballast::cuda {
namespace {

// The query heads for each cached one. All layers share one list of tasks.
int group_of(const Program& program) {
  int group = 0;
  for (const Op& op : program.ops) {
    int own = group;
    if (const auto* latent = std::get_if<op::LatentAttention>(&op))
      own = static_cast<int>(latent->heads.size());
    if (const auto* attention = std::get_if<op::Attention>(&op)) {
      const CacheShape& cache = program.caches[index(attention->cache)];
      own = program.width(attention->queries) / (cache.key_width * cache.heads);
    }
    if (group != 0 && own != group) fail("on CUDA, all layers must have the same number of heads");
    group = own;
  }
  return group;
}

}  // namespace

size_t StepWriter::most_bytes(const Program& program, const Capacity& capacity) {
  const int pages = program.context_length == 0
                        ? capacity.pages
                        : std::min(capacity.pages, divide_up(program.context_length, kPageTokens));
  const size_t of_row = sizeof(RowInfo) + sizeof(Pick) +
                        divide_up(group_of(program), Attention::kQueries) * sizeof(AttentionTask);
  // Every run but one ends in an output.
  const size_t tables = (capacity.outputs + size_t{2}) * round_up(pages * sizeof(PageId), 8);
  return sizeof(StepHead) + 2 * (capacity.rows * of_row + tables);
}

StepWriter::StepWriter(const Program& program, const Stream& stream, std::byte* on_device, size_t bytes)
    : group_(group_of(program)),
      stream_(stream),
      on_device_(on_device),
      capacity_(bytes),
      pinned_(allocate_pinned(stream.gpu(), bytes)) {}

int StepWriter::most_tasks(int rows) const { return rows * divide_up(group_, Attention::kQueries); }

template <class T>
const T* StepWriter::append(std::span<const T> items) {
  const size_t start = std::exchange(used_, used_ + round_up(items.size_bytes(), 8));
  if (used_ > capacity_) fail("a step's description has outgrown its {} bytes", capacity_);
  std::ranges::copy(std::as_bytes(items), pinned_.get() + start);
  return reinterpret_cast<const T*>(on_device_ + start);
}

StepView StepWriter::write_view(const StepBatch& batch, std::span<const StepBatch::Run> runs,
                                std::span<const int> sources) {
  rows_.clear();
  tasks_.clear();
  for (const StepBatch::Run& run : runs) {
    for (int position = run.first_position; position < run.first_position + run.rows; ++position) {
      const int source = sources.empty() ? static_cast<int>(rows_.size()) : sources[rows_.size()];
      rows_.push_back(
          {batch.tokens[source], position, static_cast<int>(run.pages[position / kPageTokens]), source});
    }
    const auto* const pages = reinterpret_cast<const int*>(
        append(run.pages.first(divide_up(run.first_position + run.rows, kPageTokens))));
    for (int first = 0; first < run.rows * group_; first += Attention::kQueries)
      tasks_.push_back({run.first_row, run.first_position, first,
                        std::min(Attention::kQueries, run.rows * group_ - first), pages});
  }
  return {static_cast<int>(rows_.size()), static_cast<int>(tasks_.size()), append<RowInfo>(rows_),
          append<AttentionTask>(tasks_)};
}

const StepHead& StepWriter::write(const StepBatch& batch) {
  used_ = sizeof(StepHead);
  StepHead& head = *reinterpret_cast<StepHead*>(pinned_.get());
  head.views[1] = head.views[0] = write_view(batch, batch.runs, {});
  if (batch.output_rows.size() != batch.tokens.size()) {
    batch.find_output_runs(kept_runs_);
    head.views[1] = write_view(batch, kept_runs_, batch.output_rows);
  }
  no_picks_.resize(batch.output_rows.size());
  head.picks = append<Pick>(batch.picks.empty() ? no_picks_ : batch.picks);
  stream_.copy(on_device_, pinned_.get(), used_);
  return head;
}

}  // namespace ballast::cuda
