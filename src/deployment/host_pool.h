#pragma once

#include <future>
#include <stop_token>

#include "cluster/generator.h"
#include "cluster/rank_group.h"
#include "deployment/seating.h"

namespace ballast {

// Knows which hosts answer, and what they have. mpirun gives up on all if one fails, so each is asked alone:
// by a scout, which is a rank that only says Hello. One thread uses it.
class HostPool {
 public:
  explicit HostPool(const Launch& launch);
  ~HostPool() { stop_.request_stop(); }

  // Asks all but those that are set aside, and waits for their answers, or for `patience`.
  void survey(Clock::duration patience, const std::stop_token& stop = {});
  // Now and then asks some again, without waiting. Returns whether one has answered.
  enum class Whom { absent, all };
  bool keep_asking(Whom whom);
  // For a host whose rank cannot start. Each time it is left out for twice as long.
  void set_aside(const std::string& name, const std::string& reason);
  // Others that have answered count as absent, and go on being asked.
  void use_only(std::span<const Host> hosts);
  void forgive(std::span<const Host> hosts);

  std::vector<Host> present() const;
  std::vector<ClusterStatus::AbsentHost> absent() const;

 private:
  struct Entry {
    HostRanks host;
    std::optional<HostFacts> facts;
    std::string reason;  // why there are none
    bool used = true;
    std::future<HostFacts> scout;
    Clock::time_point next_try;
    Clock::time_point aside_until;
    Clock::duration penalty{};
  };

  void ask(Entry& entry);
  bool collect(Entry& entry) const;

  Launch launch_;
  std::stop_source stop_;
  std::vector<Entry> entries_;
};

// The address at which these hosts' ranks can call this one. Throws Error.
std::string call_back_address(std::span<const HostRanks> hosts);

}  // namespace ballast
