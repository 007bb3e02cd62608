#include "cluster/rank_command.h"

#include <sys/prctl.h>

#include <csignal>
#include <filesystem>

#include "base/file.h"
#include "base/hash.h"
#include "base/host.h"

namespace ballast {
namespace {

constexpr const char* kSelf = "/proc/self/exe";
constexpr const char* kKeyVariable = "BALLAST_LAUNCH_KEY";
constexpr const char* kRankVariable = "OMPI_COMM_WORLD_RANK";

// The user's environment wins, to choose UCX or a network interface.
constexpr std::pair<const char*, const char*> kMpiSettings[] = {
    {"OMPI_MCA_pml", "ob1"},  // leaving these two to Open MPI costs a second at each start
    {"OMPI_MCA_btl", "self,sm,tcp"},
    {"PRTE_MCA_plm_ssh_no_tree_spawn", "1"},  // only this host needs to log in to the others
    {"PRTE_MCA_odls_base_sigkill_timeout", "0"},
};

std::string build_hash() {
  static const std::string hash = fmt::format("{:016x}", hash_text(File(kSelf).read_all(UINT64_MAX)));
  return hash;
}

std::vector<std::string> rank_arguments(const std::string& program, const RankAddress& address) {
  return {program, std::string(kRankCommand), address.endpoint,
          std::to_string(address.timeouts.silence.count())};
}

}  // namespace

int count_ranks_on(std::span<const HostRanks> hosts) {
  int total = 0;
  for (const HostRanks& host : hosts) total += host.ranks;
  return total;
}

ChildProcess::Recipe local_rank(const RankAddress& address, int socket_file) {
  std::vector<std::string> arguments = rank_arguments("ballast", address);
  arguments.insert(arguments.end(),
                   {std::to_string(index(address.rank)), std::to_string(address.shared_memory)});
  return {.program = kSelf, .arguments = arguments, .inherited = {socket_file, address.shared_memory}};
}

ChildProcess::Recipe ranks_under_mpirun(const RankAddress& address, std::span<const HostRanks> hosts) {
  // conda rewrites the path in the installed program, so the compiler must not copy or measure it.
  const char* const volatile mpirun = BALLAST_MPIRUN;
  ChildProcess::Recipe recipe{.program = mpirun,
                              .arguments = {mpirun, "--allow-run-as-root", "--bind-to", "none"},
                              .variables = {fmt::format("{}={}", kKeyVariable, address.key)},
                              .is_launcher = true};
  for (const auto& [name, value] : kMpiSettings) {
    if (std::getenv(name) == nullptr) recipe.variables.push_back(fmt::format("{}={}", name, value));
  }
  // The link gains " (deleted)" when the program is replaced, which is then told by its hash.
  static const std::string program = std::filesystem::read_symlink(kSelf);
  std::vector<std::string>& all = recipe.arguments;
  for (const HostRanks& host : hosts) {
    if (&host != hosts.data()) all.emplace_back(":");
    all.insert(all.end(), {"-np", std::to_string(host.ranks), "--host",
                           fmt::format("{}:{}", host.name, host.ranks), "--wdir", "/", "-x", kKeyVariable});
    std::ranges::copy(rank_arguments(program, address), std::back_inserter(all));
    all.push_back(build_hash());
  }
  return recipe;
}

RankAddress enter_rank(std::span<char* const> arguments) {
  const char* const key = std::getenv(kKeyVariable);
  const char* const rank = std::getenv(kRankVariable);
  const bool under_mpirun = arguments.size() == 3 && key != nullptr && rank != nullptr;
  if (!under_mpirun && arguments.size() != 4) fail("ranks are started by `ballast serve`, not by hand");
  prctl(PR_SET_NAME, "ballast");
  RankAddress address{.rank = static_cast<RankId>(std::stoi(under_mpirun ? rank : arguments[2])),
                      .endpoint = arguments[0],
                      .timeouts = {std::chrono::milliseconds(std::stoi(arguments[1]))}};
  if (under_mpirun) {
    if (arguments[2] != build_hash()) fail("{} has another build of this program", host_name());
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // a frozen rank cannot notice that it is alone
    address.key = key;
  } else {
    address.shared_memory = std::stoi(arguments[3]);
  }
  return address;
}

}  // namespace ballast
