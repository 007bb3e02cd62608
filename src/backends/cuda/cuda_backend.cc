#include "backends/cuda/cuda_backend.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "backends/cuda/expert_tables.h"
#include "backends/cuda/launch_list.h"
#include "backends/cuda/result_reader.h"
#include "backends/cuda/step_writer.h"
#include "backends/cuda/uploader.h"
#include "base/error.h"
#include "base/numbers.h"

namespace ballast::cuda {
namespace {

// Beyond this, launching costs little beside the step.
constexpr int kMostGraphRows = 512;

bool only_decodes(const StepSize& size) { return size.rows == size.outputs; }

// Decode steps are rounded up to few sizes, each with a graph.
int graph_rows(const StepBatch& batch) {
  const int rows = std::ranges::max(batch.rank_sizes, {}, &StepSize::rows).rows;
  return rows <= 32 ? static_cast<int>(std::bit_ceil(unsigned(rows))) : round_up(rows, 32);
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const BackendSetup& setup)
      : program_(setup.program),
        rank_(index(setup.exchange.rank())),
        stream_(setup.gpu.number),
        memory_(allocate(stream_.gpu(), MemoryMap(program_, setup.weights, setup.capacity, nullptr).bytes)),
        map_(program_, setup.weights, setup.capacity, memory_.get()),
        uploader_(stream_.gpu(), setup.team.size()),
        experts_(setup, map_, stream_),
        dispatcher_(setup, map_, stream_),
        launches_(program_, map_, stream_, dispatcher_),
        counts_{std::vector<uint64_t>(program_.expert_layers.size() * program_.experts_per_layer())},
        fetched_logits_(
            allocate_pinned(stream_.gpu(), setup.capacity.outputs * sizeof(float) * map_.logits.stride)),
        flights_{make_flight(setup.capacity), make_flight(setup.capacity)} {
    for (size_t number = 0; number < program_.vectors.size(); ++number)
      upload(map_.vectors[number], setup.weights.read(program_.vectors[number]));
    upload(map_.frequencies, program_.rope.inverse_frequencies);
    stream_.zero(map_.counts, map_.count_bytes);
    stream_.zero(map_.arrivals, MemoryMap::kArrivals * sizeof(int));
  }

  TileSink sink(MatrixId id) override { return sink(map_.matrices[index(id)]); }
  SlotId acquire(const Expert& expert) override {
    stream_.synchronize();  // a step that is still running may read a slot that has been released since
    return experts_.acquire(expert);
  }
  TileSink sink(SlotId slot, ExpertPart part) override { return sink(experts_.matrix(slot, part)); }

  // Copies into a slot may still be under way, when it is given up and when it comes into use.
  void release(SlotId slot) override {
    finish_uploads();
    experts_.release(slot);
  }
  void place(ExpertLayerId layer, ExpertHomes homes) override {
    finish_uploads();
    experts_.place(layer, std::move(homes));
  }

  bool can_pick() const override { return true; }
  // Those that have a graph. Every rank sees the same sizes, and so makes the same choice.
  bool starts_at_once(const StepBatch& batch) const override {
    const int rows = graph_rows(batch);
    return std::ranges::all_of(batch.rank_sizes, only_decodes) && rows <= kMostGraphRows &&
           dispatcher_.can_pad(rows);
  }
  void start(const StepBatch& batch) override {
    if (started_ == 0) finish_uploads();
    const size_t page = map_.footprint.page;
    for (const auto& [from, to] : batch.page_copies) {
      if (from != to) stream_.copy(map_.pages + index(to) * page, map_.pages + index(from) * page, page);
    }
    experts_.follow(batch.shares);
    Flight& flight = flights_[started_++ % flights_.size()];
    launch(batch, flight.writer);
    flight.reader.enqueue(batch);
  }
  StepResults finish() override { return flights_[finished_++ % flights_.size()].reader.read(counts_); }

  const ExpertCounts& counts() const override { return counts_; }
  void draw_routes(ExpertLayerId /*layer*/, std::span<const double> /*loads*/) override {
    fail("--routing is not supported on CUDA");
  }
  // The GPU's memory is this rank's from the start.
  void rest(std::span<const PageId> /*unused*/) override {}

 private:
  // The pinned memory of a step that has started.
  struct Flight {
    StepWriter writer;
    ResultReader reader;
  };

  Flight make_flight(const Capacity& capacity) const {
    return {{program_, stream_, map_.step, map_.step_bytes},
            {map_,
             stream_,
             capacity.outputs,
             {reinterpret_cast<float*>(fetched_logits_.get()), map_.logits.stride}}};
  }

  void upload(float* place, const std::vector<float>& values) const {
    stream_.copy(place, values.data(), values.size() * sizeof(float));
  }

  TileSink sink(const Matrix& matrix) {
    return [this, matrix](const Tile& tile) {
      is_uploading_ = true;
      uploader_.upload(tile, matrix);
    };
  }
  void finish_uploads() {
    if (is_uploading_.exchange(false)) uploader_.finish();
  }

  void launch(const StepBatch& batch, StepWriter& writer) {
    const StepHead& head = writer.write(batch);
    if (starts_at_once(batch)) {
      const int rows = graph_rows(batch);
      dispatcher_.prepare_padded(rows);
      Stream::Graph& graph = graphs_[rows];
      if (!graph) {
        const Bounds bounds{std::vector(batch.rank_sizes.size(), rows), rows, writer.most_tasks(rows), true};
        graph = stream_.capture([&] { launches_.enqueue({bounds, bounds}, true); });
      }
      return stream_.replay(graph);
    }
    std::array<Bounds, 2> bounds;
    for (size_t view = 0; view < bounds.size(); ++view) {
      for (const StepSize& size : batch.rank_sizes)
        bounds[view].rank_rows.push_back(view == 0 ? size.rows : size.outputs);
      bounds[view].rows = head.views[view].rows;
      bounds[view].tasks = head.views[view].tasks;
    }
    launches_.enqueue(bounds, only_decodes(batch.rank_sizes[rank_]));
  }

  const Program& program_;
  const size_t rank_;
  const Stream stream_;
  const Memory memory_;
  const MemoryMap map_;
  Uploader uploader_;
  ExpertTables experts_;
  Dispatcher dispatcher_;
  const LaunchList launches_;
  std::map<int, Stream::Graph> graphs_;  // by their rows
  std::atomic<bool> is_uploading_ = false;

  ExpertCounts counts_;
  const Memory fetched_logits_;
  std::array<Flight, 2> flights_;
  size_t started_ = 0;
  size_t finished_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendSetup& setup) {
  return std::make_unique<CudaBackend>(setup);
}

Footprint footprint(const Program& program, const WeightSource& weights, const Capacity& capacity) {
  return MemoryMap(program, weights, capacity, nullptr).footprint;
}

}  // namespace ballast::cuda
