#include "cluster/rank_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

namespace ballast {

RankAddress RankProcess::enter(std::span<char* const> arguments) {
  if (arguments.size() != 3) fail("ranks are started by `ballast serve`, not by hand");
  prctl(PR_SET_NAME, "ballast");
  return {.rank = static_cast<RankId>(std::stoi(arguments[0])),
          .endpoint = fmt::format("ipc:///proc/self/fd/{}", arguments[1]),
          .shared_memory = std::stoi(arguments[2])};
}

RankProcess::RankProcess(RankId rank, int socket, int shared_memory) {
  std::array<int, 2> ends{-1, -1};
  pipe2(ends.data(), O_CLOEXEC);
  lifeline_ = Descriptor(ends[0], "cannot open a pipe to a rank");
  const Descriptor held_by_rank(ends[1], "");

  const std::array numbers{std::to_string(index(rank)), std::to_string(socket),
                           std::to_string(shared_memory)};
  const int parent = getpid();
  pid_ = fork();
  if (pid_ < 0) fail_with_errno("cannot start rank {}", index(rank));
  if (pid_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // These go to the whole process group, and it is for the front end to stop the ranks in good order.
  signal(SIGINT, SIG_IGN);
  signal(SIGTERM, SIG_IGN);
  for (const int inherited : {socket, shared_memory, held_by_rank.get()}) fcntl(inherited, F_SETFD, 0);
  if (getppid() == parent) {
    execl("/proc/self/exe", "ballast", std::string(kCommand).c_str(), numbers[0].c_str(), numbers[1].c_str(),
          numbers[2].c_str(), nullptr);
  }
  _exit(127);
}

RankProcess::~RankProcess() {
  kill();
  if (pid_ != 0) waitpid(pid_, nullptr, 0);
}

void RankProcess::kill() const {
  if (pid_ != 0) ::kill(pid_, SIGKILL);
}

std::string RankProcess::reap() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFSIGNALED(status)
             ? fmt::format("ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))
             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace ballast
