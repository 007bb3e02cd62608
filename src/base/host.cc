#include "base/host.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <linux/mempolicy.h>
#include <netdb.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include "base/descriptor.h"
#include "base/error.h"

namespace ballast {
namespace {

namespace fs = std::filesystem;

// The number that follows the word `key`, or that starts the file. "max" and -1 mean no limit.
std::optional<size_t> number_in(const fs::path& file, std::string_view key = {}) {
  std::ifstream input(file);
  for (std::string word; word != key && input >> word;) {
  }
  int64_t number = 0;
  return input >> number && number >= 0 ? std::optional<size_t>(number) : std::nullopt;
}

// This process's cgroups for `controller` and their ancestors, whose limits all apply. Version 2 lists its
// one hierarchy with no controller name.
std::vector<fs::path> cgroups(const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream input("/proc/self/cgroup");
  for (std::string id, names, path;
       std::getline(input, id, ':') && std::getline(input, names, ':') && std::getline(input, path);) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
    folders.push_back(fs::path("/sys/fs/cgroup") / names);
    for (const fs::path& part : fs::path(path).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

struct MemoryFiles {
  const char* limit;
  const char* usage;
  std::array<const char*, 2> reclaimable;  // keys of memory.stat
};

constexpr std::array<MemoryFiles, 2> kCgroupVersions{
    {{"memory.max", "memory.current", {"active_file", "inactive_file"}},
     {"memory.limit_in_bytes", "memory.usage_in_bytes", {"total_active_file", "total_inactive_file"}}}};

int numa_node(const fs::path& core) {
  std::error_code none;
  for (const fs::path& entry : fs::directory_iterator(core, none)) {
    if (const std::string name = entry.filename(); name.starts_with("node")) return std::stoi(name.substr(4));
  }
  return 0;
}

}  // namespace

std::vector<Core> allowed_cores() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) != 0) fail_with_errno("cannot read the CPU affinity");
  std::set<std::tuple<int, size_t, int>> ordered;
  for (int number = 0; number < CPU_SETSIZE; ++number) {
    if (!CPU_ISSET(number, &mask)) continue;
    const fs::path folder = fmt::format("/sys/devices/system/cpu/cpu{}", number);
    ordered.emplace(numa_node(folder), number_in(folder / "topology/thread_siblings_list").value_or(number),
                    number);
  }
  std::vector<Core> cores;
  for (const auto& [node, first_sibling, number] : ordered) cores.push_back({number, node});
  return cores;
}

std::vector<int> numbers_of(const std::vector<Core>& cores) {
  std::vector<int> numbers(cores.size());
  std::ranges::transform(cores, numbers.begin(), &Core::number);
  return numbers;
}

void pin_thread(const std::vector<int>& cores) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int core : cores) CPU_SET(core, &mask);
  sched_setaffinity(0, sizeof(mask), &mask);
}

void settle_on(const std::vector<Core>& cores) {
  if (cores.empty()) return;
  pin_thread(numbers_of(cores));
  std::bitset<1024> nodes;
  for (const Core& core : cores) nodes.set(core.node);
  // Any thread may read any weight, so several nodes take turns. Containers often refuse this call, and then
  // memory lies where it is first touched.
  syscall(SYS_set_mempolicy, nodes.count() == 1 ? MPOL_PREFERRED : MPOL_INTERLEAVE, &nodes, nodes.size());
}

int usable_core_count() {
  size_t count = allowed_cores().size();
  for (const fs::path& folder : cgroups("cpu")) {
    auto quota = number_in(folder / "cpu.max");
    auto period = quota ? number_in(folder / "cpu.max", std::to_string(*quota)) : std::nullopt;
    if (!quota) {
      quota = number_in(folder / "cpu.cfs_quota_us");
      period = number_in(folder / "cpu.cfs_period_us");
    }
    if (quota && period) count = std::min(count, std::max<size_t>(*quota / *period, 1));
  }
  return static_cast<int>(count);
}

size_t available_memory() {
  size_t available = number_in("/proc/meminfo", "MemAvailable:").value_or(0) * 1024;
  for (const fs::path& folder : cgroups("memory")) {
    for (const MemoryFiles& files : kCgroupVersions) {
      const auto limit = number_in(folder / files.limit);
      if (!limit) continue;
      size_t used = number_in(folder / files.usage).value_or(0);
      for (const char* key : files.reclaimable) {
        used -= std::min(used, number_in(folder / "memory.stat", key).value_or(0));
      }
      available = std::min(available, *limit - std::min(*limit, used));
    }
  }
  return available;
}

size_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

size_t resident_memory(int pid) {
  return number_in(fmt::format("/proc/{}/smaps_rollup", pid), "Pss:").value_or(0) * 1024;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string address_towards(const std::string& host) {
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), "9", &wanted, &found) != 0) return "";
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  const Descriptor probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot open a socket");
  sockaddr_in own{};
  socklen_t size = sizeof own;
  if (connect(probe.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      getsockname(probe.get(), reinterpret_cast<sockaddr*>(&own), &size) != 0)
    return "";
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &own.sin_addr, text.data(), text.size());
}

std::string format_bytes(size_t bytes) {
  const auto amount = static_cast<double>(bytes);
  return amount < 0x1p30 ? fmt::format("{:.1f} MiB", amount * 0x1p-20)
                         : fmt::format("{:.2f} GiB", amount * 0x1p-30);
}

}  // namespace ballast
