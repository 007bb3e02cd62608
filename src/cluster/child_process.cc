#include "cluster/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "base/clock.h"
#include "base/log.h"

namespace ballast {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

// Open MPI's messages are long, and come in frames of dashes.
std::string first_sentences(const std::string& output) {
  std::istringstream words(output);
  std::string line;
  for (std::string word; words >> word && line.size() < (line.ends_with('.') ? 160 : 400);) {
    if (!word.starts_with("----")) line += " " + word;
  }
  return line.empty() ? "" : ":" + printable(line);
}

}  // namespace

ChildProcess::ChildProcess(const Recipe& recipe) : is_launcher_(recipe.is_launcher) {
  std::array<int, 2> ends{-1, -1};
  pipe2(ends.data(), O_CLOEXEC);
  lifeline_ = Descriptor(ends[0], "cannot open a pipe to a rank");
  const Descriptor held_by_child(ends[1], "");
  fcntl(lifeline(), F_SETFL, O_NONBLOCK);

  std::vector<char*> arguments = pointers_to(recipe.arguments);
  std::vector<char*> variables = pointers_to(recipe.variables);
  for (char** own = environ; *own != nullptr; ++own) {
    const std::string_view name(*own, std::strcspn(*own, "=") + 1);
    const auto sets_it = [&](const std::string& variable) { return variable.starts_with(name); };
    if (std::ranges::none_of(recipe.variables, sets_it)) variables.push_back(*own);
  }
  arguments.push_back(nullptr);
  variables.push_back(nullptr);

  const int parent = getpid();
  pid_ = fork();
  if (pid_ < 0) fail_with_errno("cannot start {}", recipe.arguments.front());
  if (pid_ > 0) return;

  prctl(PR_SET_PDEATHSIG, is_launcher_ ? SIGTERM : SIGKILL);
  // These go to the whole process group, and it is for the front end to stop the ranks in good order.
  for (const int number : {SIGINT, SIGTERM}) signal(number, is_launcher_ ? SIG_DFL : SIG_IGN);
  if (is_launcher_) {
    setsid();
    signal(SIGPIPE, SIG_IGN);  // or it could not tidy up once the front end is gone
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(held_by_child.get(), stream);
  } else {
    fcntl(held_by_child.get(), F_SETFD, 0);
  }
  for (const int inherited : recipe.inherited) fcntl(inherited, F_SETFD, 0);
  if (getppid() == parent) execve(recipe.program.c_str(), arguments.data(), variables.data());
  _exit(127);
}

ChildProcess::~ChildProcess() {
  if (pid_ == 0) return;
  ask_to_end();
  // A launcher would wait for ever for a host that is cut off.
  const auto last_moment = Clock::now() + std::chrono::milliseconds(is_launcher_ ? 1500 : 0);
  while (Clock::now() < last_moment && !has_ended())
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  reap();
}

void ChildProcess::ask_to_end() const {
  if (pid_ != 0) kill(pid_, is_launcher_ ? SIGTERM : SIGKILL);
}

bool ChildProcess::has_ended() {
  std::array<char, 4096> bytes;
  ssize_t count = 0;
  while ((count = read(lifeline(), bytes.data(), bytes.size())) > 0) {
    if (output_.size() < bytes.size()) output_.append(bytes.data(), count);
  }
  // What it started may still hold the pipe.
  siginfo_t end{};
  return count == 0 || (waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid != 0);
}

std::string ChildProcess::reap() {
  kill(is_launcher_ ? -pid_ : pid_, SIGKILL);
  int status = 0;
  // Its memory should be free before other ranks start, but one that is stuck in a driver may never end.
  const int pid = std::exchange(pid_, 0);
  for (const auto last_moment = Clock::now() + std::chrono::seconds(30);
       waitpid(pid, &status, WNOHANG) == 0;) {
    if (Clock::now() > last_moment) return "does not end";
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (!output_.empty()) return "ended" + first_sentences(output_);
  return WIFSIGNALED(status)
             ? fmt::format("ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))
             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace ballast
