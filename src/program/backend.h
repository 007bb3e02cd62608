#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/thread_team.h"
#include "program/exchange.h"
#include "program/program.h"
#include "program/step.h"

namespace ballast {

// The most that a back end must hold at once.
struct Capacity {
  int rows = 0;
  int outputs = 0;
  int pages = 0;
  int slots = 0;
  int ranks = 1;
};

// Whether matrices become group-wise integers as they are loaded, to be multiplied with int8 activations.
enum class IntegerWeights { none, int8, int4 };

// What a back end takes of a rank's memory, in bytes.
struct Footprint {
  size_t dense = 0;             // all weights but the experts'
  size_t lookup = 0;            // the part of `dense` of which a step reads only a row for each token
  size_t shareable = 0;         // the part of `dense` that can lie in a DenseCopy
  std::vector<size_t> experts;  // the largest of each expert layer
  size_t page = 0;
  size_t activations = 0;
  size_t exchange = 0;
};

// A copy of the dense matrices that several ranks use, and of which each fills a part.
struct DenseCopy {
  size_t offset = 0;  // in the ranks' shared memory
  int part = 0;
  int parts = 1;  // 1 if the rank has a copy of its own
};

struct GpuSeat {
  int number = 0;
  bool is_shared = false;  // whether any ranks of the group share a GPU
};

// All of these outlive the back end.
struct BackendSetup {
  const Program& program;
  const WeightSource& weights;
  Capacity capacity;
  IntegerWeights integers;
  ThreadTeam& team;
  Exchange& exchange;
  DenseCopy dense_copy;
  int shared_memory = -1;  // a descriptor
  GpuSeat gpu;
};

// Where one layer's experts are, by ExpertId.
struct ExpertHomes {
  std::vector<std::vector<RankId>> ranks;
  std::vector<SlotId> slots;  // meaningful for those on this rank
};

// What the routers have done so far.
struct ExpertCounts {
  std::vector<uint64_t> tokens;  // [expert layer][expert], of this rank's requests
  uint64_t active = 0;           // how often one of this rank's slots was read
  uint64_t rows = 0;             // that they computed
};

// For each output row of a step.
struct StepResults {
  std::span<float* const> logits;  // null if its pick was wanted
  std::span<const Token> picked;   // for those: -1 if the logits were not finite
};

// Takes a matrix's converted tiles, in any order and from several threads at once.
using TileSink = std::function<void(const Tile&)>;

// Runs a Program on one device.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual TileSink sink(MatrixId matrix) = 0;

  virtual SlotId acquire(const Expert& expert) = 0;
  virtual TileSink sink(SlotId slot, ExpertPart part) = 0;
  virtual void release(SlotId slot) = 0;
  virtual void place(ExpertLayerId layer, ExpertHomes homes) = 0;

  // Whether it follows a batch's picks.
  virtual bool can_pick() const { return false; }
  // Whether start() would return at once. Such a step, if its picks are all wanted, need not be finished
  // before the next starts, and that one may have awaited tokens.
  virtual bool starts_at_once(const StepBatch& /*batch*/) const { return false; }
  virtual void start(const StepBatch& batch) = 0;
  // Waits for the earliest unfinished step. The results last until the next start.
  virtual StepResults finish() = 0;
  // Of the finished steps.
  virtual const ExpertCounts& counts() const = 0;

  // For benchmarks: draws each token's experts in proportion to `loads` instead of asking the router.
  virtual void draw_routes(ExpertLayerId layer, std::span<const double> loads) = 0;

  // Gives back the memory of these pages and of released slots.
  virtual void rest(std::span<const PageId> unused) = 0;
};

}  // namespace ballast
