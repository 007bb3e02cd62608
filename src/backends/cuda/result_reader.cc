#include "backends/cuda/result_reader.h"

#include <algorithm>

namespace ballast::cuda {

ResultReader::ResultReader(const MemoryMap& map, const Stream& stream, int outputs, Rows<float> logits)
    : map_(map),
      stream_(stream),
      logits_(logits),
      counts_(allocate_pinned(stream.gpu(), map.count_bytes)),
      tokens_(allocate_pinned(stream.gpu(), outputs * sizeof(Token))) {}

void ResultReader::enqueue(const StepBatch& batch) {
  const int rows = batch.size().outputs;
  logit_rows_.assign(rows, nullptr);
  for (int row = 0; row < rows; ++row) {
    if (batch.picks.empty() || !batch.picks[row].is_wanted) logit_rows_[row] = logits_[row];
  }
  // Neighbouring rows go in one copy.
  for (int first = 0, end = 0; first < rows; first = end + 1) {
    for (end = first; end < rows && logit_rows_[end] != nullptr;) ++end;
    stream_.copy(logits_[first], map_.logits[first], sizeof(float) * (end - first) * logits_.stride);
  }
  stream_.copy(tokens_.get(), map_.tokens, batch.picks.size() * sizeof(Token));
  stream_.copy(counts_.get(), map_.counts, map_.count_bytes);
  end_ = stream_.mark();
}

StepResults ResultReader::read(ExpertCounts& counts) const {
  stream_.wait_for(end_);
  const auto* const fetched = reinterpret_cast<const uint64_t*>(counts_.get());
  std::copy_n(fetched, counts.tokens.size(), counts.tokens.begin());
  counts.active = fetched[counts.tokens.size()];
  counts.rows = fetched[counts.tokens.size() + 1];
  return {logit_rows_, {reinterpret_cast<const Token*>(tokens_.get()), logit_rows_.size()}};
}

}  // namespace ballast::cuda
