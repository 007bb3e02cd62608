#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/pulse.h"
#include "cluster/generation.h"
#include "cluster/rank_setup.h"

namespace ballast {

struct LayerChange {
  ExpertLayerId layer;
  LayerPlacement placement;
};

// Of an expert's stored bytes, as a rank read them.
struct ExpertHash {
  ExpertLayerId layer;
  ExpertId expert;
  uint64_t hash = 0;
};

// What a rank has done since it started.
struct Effort {
  uint64_t decode_steps = 0;    // in which no rank had a prompt to read
  uint64_t active_experts = 0;  // in those steps
  uint64_t expert_rows = 0;     // that its experts computed, for any rank
  double step_seconds = 0;
  // Parts of that: waiting for other ranks; counting loads and splitting tokens among replicas; moving
  // experts.
  double waiting_seconds = 0;
  double sharing_seconds = 0;
  double moving_seconds = 0;
};

struct Occupancy {
  int running = 0;  // sequences
  int waiting = 0;
  int used_pages = 0;
};

// From the front end to a rank. The first is always a RankSetup.
namespace command {

struct Submit {
  RequestId request;
  Generation generation;
};
struct Cancel {
  RequestId request;
};

struct Allow {
  RequestId request;
  TokenMask mask;  // for its next token
};

// Goes to every rank, after anything that they must take a step for.
struct Wake {};

// A transaction: Stage loads the experts that are new to a rank into spare slots. Once all ranks have
// reported, either Commit makes them switch at one step, or Abort frees the slots.
struct Stage {
  std::vector<LayerChange> changes;
};
struct Commit {};
struct Abort {};

// For benchmarks: see Backend::draw_routes.
struct DrawRoutes {
  Loads loads;
};

}  // namespace command

using Command = std::variant<RankSetup, command::Submit, command::Cancel, command::Allow, command::Wake,
                             command::Stage, command::Commit, command::Abort, command::DrawRoutes>;

// From a rank to the front end.
namespace report {

// The rank is listening.
struct Hello {
  HostFacts host;
  int pid = 0;
};
struct Loading {
  double fraction = 0;
};
struct Ready {
  uint64_t dense_hash = 0;  // those of the parts of a DenseCopy add up
  std::vector<ExpertHash> experts;
};
// The rank has ended.
struct Failed {
  std::string reason;
};

struct Tokens {
  struct Entry {
    RequestId request;
    Generated generated;
  };
  std::vector<Entry> entries;
};

// One comes before any request's last token.
struct Work {
  std::vector<uint64_t> expert_tokens;  // [expert layer][expert], since the last such report
  Effort effort;
  Occupancy occupancy;
};

struct Staged {
  std::string error;  // empty on success
  std::vector<ExpertHash> experts;
  uint64_t bytes = 0;
};
struct Switched {
  double seconds = 0;  // for which that held up the step
};

}  // namespace report

using Report = std::variant<report::Hello, report::Loading, report::Ready, report::Failed, report::Tokens,
                            report::Work, report::Staged, report::Switched, Pulse::Reading>;

// Both ends are the same build.
std::string encode(const Command& command);
std::string encode(const Report& report);
Command decode_command(std::string_view bytes);
Report decode_report(std::string_view bytes);

}  // namespace ballast
