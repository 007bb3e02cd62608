#pragma once

#include "backends/cuda/kernels/types.h"
#include "program/ops.h"
#include "program/step.h"

// Each kernel's arguments. The file named beside it has `run` for them.
namespace ballast::cuda {

// gemm.cuh: outputs = scale * main(inputs), times silu(gate(inputs)) if there is a gate.
struct Product {
  Matrix main;
  Matrix gate;
  const float* bias = nullptr;
  const float* gate_bias = nullptr;
  float scale = 1;
  Rows<Bf16> inputs;         // padded with zeros to whole slabs
  Rows<float> exact_inputs;  // what float32 weights take instead, if there are any
  Rows<float> outputs;
  Rows<Bf16> narrow_outputs;  // instead; those of a gated product are padded
};

// Some of the rows that one expert has to work on.
struct ExpertJob {
  int slot;
  int first;
  int rows;
};

struct GemmArguments {
  static constexpr int kThreads = 128;
  static constexpr int kMostSegments = 8;
  static constexpr int kMostSpreadBlocks = 256;
  static constexpr int kPartialFloats = kMostSpreadBlocks * kMostSegments * kThreads * 8;

  const Product* products = nullptr;
  const int* count = nullptr;  // of rows, or of jobs
  int chunks = 0;              // of rows, for each product
  const ExpertJob* jobs = nullptr;
  const int* input_rows = nullptr;  // where a job's rows lie, if not in order
  const int* output_rows = nullptr;
  int slab_bytes = 0;  // of the widest format that is staged
  float* partials = nullptr;
  int* arrivals = nullptr;

  // The sum over the inputs is always taken in this many segments, which are then added in order. One block
  // may do them all or each may have its own, so the number of rows changes no bit.
  BALLAST_BOTH static int segments(int slabs) {
    return slabs < 8 ? 1 : slabs / 8 < kMostSegments ? slabs / 8 : kMostSegments;
  }
};

template <int kTileCount, bool kWithFloats>
struct Gemm : GemmArguments {
  static constexpr int kTokens = 8 * kTileCount;
  static constexpr int kStages = kTileCount == 1 ? 4 : 3;
  static constexpr int kInputRowBytes = 2 * kSlab + 16;  // the extra keeps rows in different banks

  BALLAST_BOTH int stage_bytes() const {
    return kTokens * kInputRowBytes + 2 * kThreads / kWarp * slab_bytes;
  }
};
using NarrowGemm = Gemm<1, false>;
using WideGemm = Gemm<8, false>;
using FloatGemm = Gemm<1, true>;

// One layer's part of the KV pages: for each head, the keys of 64 positions and then their values.
struct CacheView {
  Bf16* in_first_page;
  size_t page_elements;
  int heads;
  int key_width;
  int value_width;  // 0 if the values are the start of the keys

  BALLAST_BOTH int head_elements() const { return kPageTokens * (padded(key_width) + padded(value_width)); }
  BALLAST_BOTH Rows<Bf16> keys(int page, int head) const {
    return {in_first_page + page * page_elements + size_t(head) * head_elements(), padded(key_width)};
  }
  BALLAST_BOTH Rows<Bf16> values(int page, int head) const {
    return value_width == 0 ? keys(page, head)
                            : Rows<Bf16>{keys(page, head)[kPageTokens], padded(value_width)};
  }
};

// rowwise.cuh: ops that need only their own row.
namespace row {

struct Embed {
  Matrix table;
  const Token* picked;  // by the step before
  float scale;
  Rows<float> output;
};
struct Norm {
  Rows<float> input;
  Rows<float> output;
  const float* weight;
  int width;
  int parts;
  float epsilon;
};
struct Add {
  Rows<float> input;
  Rows<float> sum;
  int width;
  float scale;
};
struct Clip {
  Rows<float> values;
  int width;
  float limit;
};
struct Gate {
  Rows<float> values;
  Rows<float> gate;
  int width;
};
struct Rotate {
  Rows<float> values;
  int heads;
  int head_width;
  const float* frequencies;
  int pairs;
  float magnitude;
  bool interleaved;
};
struct Remember {
  Rows<float> keys;
  Rows<float> rest;
  int key_width;
  CacheView cache;
};
// Each of `parts` runs of `width`, to bfloat16 and padded.
struct Narrow {
  Rows<float> input;
  Rows<Bf16> output;
  int parts;
  int input_step;
  int width;
};
struct Copy {
  Rows<float> input;
  Rows<float> output;
  int parts;
  int input_step;
  int output_step;
  int width;
  bool from_source;
};

struct Step {
  enum class Kind { embed, norm, add, clip, gate, rotate, remember, narrow, copy } kind;
  union {
    Embed embed;
    Norm norm;
    Add add;
    Clip clip;
    Gate gate;
    Rotate rotate;
    Remember remember;
    Narrow narrow;
    Copy copy;
  };
};

}  // namespace row

struct Rowwise {
  static constexpr int kThreads = 256;
  static constexpr int kMostSteps = 8;

  const StepView* view;
  int count;
  alignas(row::Step) std::byte steps[kMostSteps * sizeof(row::Step)];
};

// attention.cuh
struct Attention {
  static constexpr int kThreads = 128;
  static constexpr int kQueries = 16;
  static constexpr int kValueChunk = 128;
  // Page p belongs to strand p % kStrands. Each has a softmax of its own, and they are merged in order,
  // whether one warp does them all or each has its own.
  static constexpr int kStrands = 8;
  static constexpr int kMostSpreadWarps = 512;
  static constexpr int kStateFloats = 4 + kValueChunk / 2;
  static constexpr int kPartialFloats = kMostSpreadWarps * kStrands * kWarp * kStateFloats;

  const StepView* view;
  CacheView cache;
  Rows<float> queries;
  Rows<float> outputs;
  int group;  // query heads for each cached one
  int output_width;
  float scale;  // times log2(e)
  float* partials;
  int* arrivals;

  BALLAST_BOTH int query_stride() const { return padded(cache.key_width) + 32; }
  BALLAST_BOTH int chunks() const { return divide_up(output_width, kValueChunk); }
};

// routing.cuh: from a row's logits to its experts, their weights and their counts.
struct Choose {
  static constexpr int kThreads = 128;

  const StepView* view;
  int bound;
  Rows<float> logits;
  const float* bias;
  op::Routing routing;
  int experts;
  int choices;
  Label* labels;
  float* weights;
  unsigned long long* counts;

  BALLAST_BOTH int warp_floats() const { return 2 * experts + routing.groups.count; }
};

// routing.cuh: gives each label a rank that holds its expert.
struct Address {
  static constexpr int kThreads = 256;
  static constexpr int kLots = 16;

  const Label* chosen;
  Label* addressed;
  int count;
  const int16_t* lots;  // [expert][lot]: ranks, each as often as its share
  int* sent;            // to each rank; zero before
};

// routing.cuh: sorts the labels that are for this rank by expert, and cuts them into jobs.
struct Group {
  static constexpr int kThreads = 512;

  const Label* labels;
  int count;
  int choices;
  int rank;
  int ranks;
  const int* first_rows;  // of each rank's tokens, and their end; null for one rank
  int experts;
  const int* slots;
  int job_rows;
  ExpertJob* jobs;
  int* job_count;
  int* input_rows;
  int* output_rows;
  int* received;                // from each rank; zero before
  unsigned long long* efforts;  // active experts, and rows
};

// routing.cuh: the weighted sum of a row's results, in the order chosen.
struct Combine {
  static constexpr int kThreads = 256;

  const Label* labels;
  const float* weights;
  int choices;
  int width;
  int rank;
  Rows<Bf16> own;
  Rows<Bf16> returned;
  const int* first_returned;  // of each rank
  Rows<float> output;
};

// sampling.cuh
struct Sample {
  static constexpr int kThreads = 512;
  static constexpr size_t kSharedBytes = 256 * sizeof(uint64_t);

  const StepView* view;
  const Pick* const* picks;
  Rows<float> logits;
  int vocabulary;
  Token* tokens;
};

}  // namespace ballast::cuda

#define BALLAST_FOR_EACH_KERNEL(DO) \
  DO(NarrowGemm)                    \
  DO(WideGemm) DO(FloatGemm) DO(Rowwise) DO(Attention) DO(Choose) DO(Address) DO(Group) DO(Combine) DO(Sample)
