#include <csignal>
#include <cstdio>

#include "app/commands.h"
#include "app/rank_main.h"
#include "base/host.h"
#include "base/log.h"
#include "cluster/heartbeat.h"
#include "cluster/rank_process.h"

int main(int count, char** arguments) try {
  using namespace ballast;
  std::signal(SIGXFSZ, SIG_IGN);  // so that the call fails instead, and says why
  raise_descriptor_limit();
  if (count > 1 && arguments[1] == RankProcess::kCommand) {
    const RankAddress address = RankProcess::enter({arguments + 2, arguments + count});
    const Heartbeat heartbeat(address);
    rank_main(address);
    return 1;
  }
  return run_command({arguments + 1, arguments + count});
} catch (const std::exception& error) {
  std::fprintf(stderr, "ballast: %s\n", ballast::printable(error.what()).c_str());
  return 1;
}
