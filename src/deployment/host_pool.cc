#include "deployment/host_pool.h"

#include <thread>

namespace ballast {
namespace {

using namespace std::chrono_literals;

HostFacts scout(const Launch& launch, const std::stop_token& stop) {
  Mailbox mailbox;
  const std::stop_callback wake(stop, [&] { mailbox.ring(); });
  RankGroup group(launch);
  std::optional<HostFacts> facts;
  while (!facts && !stop.stop_requested()) {
    const std::optional<Loss> loss = group.relay(mailbox, [&](RankId, Report& report) {
      if (auto* hello = std::get_if<report::Hello>(&report)) facts = std::move(hello->host);
    });
    if (facts || !loss) continue;
    if (!loss->rank) throw Error(loss->reason);
    fail("no call from it reached {} in {:g} s; --master-addr sets that address", launch.call_back_to,
         seconds(launch.timeouts.arrival()));
  }
  return facts.value();
}

}  // namespace

HostPool::HostPool(const Launch& launch) : launch_(launch), entries_(launch.hosts.size()) {
  for (size_t number = 0; number < entries_.size(); ++number) entries_[number].host = launch.hosts[number];
}

void HostPool::ask(Entry& entry) {
  if (entry.scout.valid() || Clock::now() < entry.aside_until) return;
  Launch alone = launch_;
  alone.hosts = {{entry.host.name, 1}};
  entry.scout = std::async(std::launch::async, scout, std::move(alone), stop_.get_token());
}

bool HostPool::collect(Entry& entry) const {
  if (!entry.scout.valid() || entry.scout.wait_for(0s) != std::future_status::ready) return false;
  entry.next_try = Clock::now() + launch_.timeouts.silence;
  try {
    entry.facts = entry.scout.get();
  } catch (const std::exception& error) {
    entry.facts.reset();
    entry.reason = error.what();
  }
  return entry.facts.has_value();
}

void HostPool::survey(Clock::duration patience, const std::stop_token& stop) {
  // Nobody waits for a host that was absent already.
  std::vector<Entry*> awaited;
  for (Entry& entry : entries_) {
    collect(entry);
    if (entry.facts || entry.reason.empty()) {
      awaited.push_back(&entry);
      entry.facts.reset();
      entry.reason = "it has not answered yet";
    }
    ask(entry);
  }
  for (const auto deadline = Clock::now() + patience;
       !awaited.empty() && Clock::now() < deadline && !stop.stop_requested();
       std::this_thread::sleep_for(5ms)) {
    for (Entry& entry : entries_) collect(entry);
    std::erase_if(awaited, [](const Entry* entry) { return !entry->scout.valid(); });
  }
}

bool HostPool::keep_asking(Whom whom) {
  bool returned = false;
  for (Entry& entry : entries_) {
    returned |= collect(entry);
    if ((whom == Whom::all || !entry.facts || !entry.used) && Clock::now() >= entry.next_try) ask(entry);
  }
  return returned;
}

void HostPool::set_aside(const std::string& name, const std::string& reason) {
  Entry& entry = *std::ranges::find(entries_, name, [](const Entry& each) { return each.host.name; });
  entry.facts.reset();
  entry.reason = reason;
  entry.penalty = std::clamp<Clock::duration>(2 * entry.penalty, launch_.timeouts.silence,
                                              std::max<Clock::duration>(1h, launch_.timeouts.silence));
  entry.aside_until = Clock::now() + entry.penalty;
}

void HostPool::use_only(std::span<const Host> hosts) {
  for (Entry& entry : entries_) entry.used = std::ranges::count(hosts, entry.host.name, &Host::name) != 0;
}

void HostPool::forgive(std::span<const Host> hosts) {
  for (Entry& entry : entries_) {
    if (std::ranges::count(hosts, entry.host.name, &Host::name) != 0) entry.penalty = {};
  }
}

std::vector<Host> HostPool::present() const {
  std::vector<Host> hosts;
  for (const Entry& entry : entries_) {
    if (entry.facts) hosts.push_back({entry.host, *entry.facts});
  }
  return hosts;
}

std::vector<ClusterStatus::AbsentHost> HostPool::absent() const {
  std::vector<ClusterStatus::AbsentHost> hosts;
  for (const Entry& entry : entries_) {
    if (!entry.facts) {
      hosts.push_back({entry.host.name, entry.reason});
    } else if (!entry.used) {
      hosts.push_back({entry.host.name, fmt::format("it answers, but cannot take its share with {} of memory",
                                                    format_bytes(entry.facts->available_memory))});
    }
  }
  return hosts;
}

std::string call_back_address(std::span<const HostRanks> hosts) {
  std::string loopback;
  std::string unknown;
  for (const HostRanks& host : hosts) {
    std::string address = address_towards(host.name);
    if (address.empty()) {
      unknown = host.name;
    } else if (address.starts_with("127.")) {
      loopback = address;
    } else {
      return address;
    }
  }
  if (unknown.empty()) return loopback;
  fail("cannot find a way to host {}: check its name, or give this host's address with --master-addr",
       unknown);
}

}  // namespace ballast
