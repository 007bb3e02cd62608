#include <csignal>
#include <cstdio>

#include "app/commands.h"
#include "base/host.h"
#include "base/log.h"
#include "base/user_files.h"
#include "cluster/heartbeat.h"
#include "cluster/mpi/mpi_exchange.h"
#include "cluster/rank_command.h"
#include "deployment/rank_main.h"

int main(int count, char** arguments) try {
  using namespace ballast;
  std::signal(SIGXFSZ, SIG_IGN);  // so that the call fails instead, and says why
  raise_descriptor_limit();
  if (count > 1 && arguments[1] == kRankCommand) {
    const RankAddress address = enter_rank({arguments + 2, arguments + count});
    Pulse pulse;
    const Heartbeat heartbeat(address, pulse);
    RankSupplies supplies;
    if (address.is_remote()) supplies.make_exchange = [&] { return make_mpi_exchange(address.timeouts); };
    run_rank(address, pulse, supplies);
    return 1;
  }
  const int status = run_command({arguments + 1, arguments + count});
  flush_standard_output();
  return status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "ballast: %s\n", ballast::printable(error.what()).c_str());
  return 1;
}
