#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "cluster/generation.h"
#include "cluster/rank_setup.h"

namespace ballast {

struct LayerChange {
  ExpertLayerId layer;
  LayerPlacement placement;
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

// Goes to every rank, after anything that they must take a step for.
struct Wake {};

// A transaction: Stage loads the experts that are new to a rank into spare slots. Once all ranks have
// reported, either Commit makes them switch at one step, or Abort frees the slots.
struct Stage {
  std::vector<LayerChange> changes;
};
struct Commit {};
struct Abort {};

}  // namespace command

using Command = std::variant<RankSetup, command::Submit, command::Cancel, command::Wake, command::Stage,
                             command::Commit, command::Abort>;

// From a rank to the front end.
namespace report {

// The rank is listening.
struct Hello {
  std::string host;
  int pid = 0;
};
struct Loading {
  double fraction = 0;
};
struct Ready {};
// The rank has ended.
struct Failed {
  std::string reason;
  bool is_final = false;  // the group cannot be started again
};

struct Tokens {
  struct Entry {
    RequestId request;
    Generated generated;
  };
  std::vector<Entry> entries;
};

// Since the last such report. One comes before any request's last token.
struct Work {
  std::vector<uint64_t> expert_tokens;  // [expert layer][expert]
  uint64_t decode_steps = 0;            // in which no rank had a prompt to read
  uint64_t active_experts = 0;          // in those steps
  double step_seconds = 0;
  double sharing_seconds = 0;  // of that, to split tokens among replicas
};

struct Staged {
  std::string error;  // empty on success
};
struct Switched {};

}  // namespace report

using Report = std::variant<report::Hello, report::Loading, report::Ready, report::Failed, report::Tokens,
                            report::Work, report::Staged, report::Switched>;

// Both ends are the same build.
std::string encode(const Command& command);
std::string encode(const Report& report);
Command decode_command(std::string_view bytes);
Report decode_report(std::string_view bytes);

}  // namespace ballast
