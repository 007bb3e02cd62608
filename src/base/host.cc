#include "base/host.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <optional>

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

}  // namespace

std::vector<int> allowed_cores() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) != 0) fail_with_errno("cannot read the CPU affinity");
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores.push_back(core);
  }
  return cores;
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

int numa_node(int core) {
  std::error_code none;
  for (const fs::path& entry :
       fs::directory_iterator(fmt::format("/sys/devices/system/cpu/cpu{}", core), none)) {
    if (const std::string name = entry.filename(); name.starts_with("node")) return std::stoi(name.substr(4));
  }
  return 0;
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

std::string format_bytes(size_t bytes) {
  const auto amount = static_cast<double>(bytes);
  return amount < 0x1p30 ? fmt::format("{:.1f} MiB", amount * 0x1p-20)
                         : fmt::format("{:.2f} GiB", amount * 0x1p-30);
}

}  // namespace ballast
