#include "app/server_flags.h"

#include <boost/algorithm/string.hpp>

#include "app/flags.h"
#include "app/host_list.h"
#include "base/error.h"
#include "base/user_files.h"

namespace ballast {
namespace {

std::vector<int> read_ports(const char* flag, const std::string& text) {
  std::vector<std::string> entries;
  boost::split(entries, text, boost::is_any_of(","));
  std::vector<int> ports;
  if (text.empty() || std::ranges::count(entries, "-1") == std::ssize(entries)) return ports;
  for (std::string& entry : entries) {
    boost::trim(entry);
    const bool is_number = !entry.empty() && entry.size() <= 5 && boost::all(entry, boost::is_digit());
    if (!is_number || ports.emplace_back(std::stoi(entry)) > 65535)
      fail("{}: {:.20?} is not a port", flag, entry);
  }
  return ports;
}

void add_rank_ports(const char* flag, std::span<const int> numbers, bool metrics_only,
                    ServeOptions& options) {
  if (!numbers.empty() && std::ssize(numbers) != options.engine.ranks)
    fail("{} has {} port(s), and needs one for each of {} rank(s)", flag, numbers.size(),
         options.engine.ranks);
  for (size_t rank = 0; rank < numbers.size(); ++rank)
    options.ports.push_back({numbers[rank], {static_cast<RankId>(rank), metrics_only}});
}

}  // namespace

void ServerFlags::add_to(CLI::App& command) {
  command_ = &command;
  add_engine_flags(command, options_.engine, &options_.fastdeploy);
  command.add_option("--host", options_.access.host);
  command.add_option("--port", port_, "0 picks a free one")->check(CLI::Range(0, 65535));
  command.add_option("--metrics-port", metrics_port_, "Serves /metrics as well")->check(CLI::Range(0, 65535));
  command.add_option("--served-model-name", options_.served_model_name);
  command.add_option("--chat-template", options_.text.chat_template_file,
                     "A Jinja file to use instead of the model's");
  std::vector<std::string> formats{"none"};
  for (const CallFormat& format : call_formats())
    formats.insert(formats.end(), format.names.begin(), format.names.end());
  command.add_option("--tool-call-parser", options_.text.call_format, "By default the chat template tells")
      ->transform(CLI::IsMember(formats, CLI::ignore_case));
  command.add_flag("--enable-auto-tool-choice")->group("");
  const auto set_reasoning = [this](const std::string& name) { options_.text.reasons = name != "none"; };
  command
      .add_option_function<std::string>("--reasoning-parser", set_reasoning,
                                        "Likewise; all these read <think> tags")
      ->transform(CLI::IsMember(
          {"none", "think", "deepseek_r1", "deepseek_v3", "ernie45", "ernie-x1", "glm45", "qwen3"},
          CLI::ignore_case));
  command
      .add_option("--max-concurrency", options_.most_sequences,
                  "Open sequences, beyond which requests get a 429")
      ->check(CLI::Range(1, 1 << 24));
  command
      .add_option("--shutdown-timeout", options_.shutdown_seconds,
                  "Seconds that open requests get after SIGTERM")
      ->check(CLI::Range(0.0, 1e6));
  command.add_option("--api-key", options_.access.api_key)->envname("BALLAST_API_KEY");
  command.add_option("--admin-key", options_.access.admin_key, "For the /eplb routes")
      ->envname("BALLAST_ADMIN_KEY");
  command.add_flag("--allow-unauthenticated", options_.access.allow_unauthenticated,
                   "Listen beyond loopback without an API key");
  command.add_option("--eplb-state", options_.engine.state_file,
                     "A file that keeps the placement and the loads from one run to the next");

  command.add_option("--hosts", hosts_, "Run the ranks there, under Open MPI: a,b or a:2,b:2");
  command.add_option("--hostfile", hostfile_, "The same, one host a line")->excludes("--hosts");
  command.add_option("--master-addr", options_.engine.master_address, "This host's address, for those ranks");
  command.add_option("--rank-timeout", rank_timeout_, "Seconds of silence after which a rank is lost")
      ->check(CLI::Range(0.1, 3600.0));

  command.add_option("--num-servers", servers_, "As in FastDeploy: the number of ranks")
      ->check(CLI::Range(1, kMostRanks));
  command.add_option("--ports", ports_, "One for each rank, with commas")->excludes("--port");
  command.add_option("--metrics-ports", metrics_ports_, "One for each rank's /metrics");
  command.add_flag("--args")->group("");
}

std::optional<int> ServerFlags::count_ranks(std::span<const int> ports) const {
  if (command_->count("--data-parallel-size") != 0) {
    const int ranks = options_.engine.ranks;
    if (servers_.value_or(ranks) != ranks)
      fail("--num-servers is {} and --data-parallel-size {}: one command starts all ranks", *servers_, ranks);
    return ranks;
  }
  return servers_ || ports.empty() ? servers_ : std::optional<int>(ports.size());
}

ServeOptions ServerFlags::options() const {
  ServeOptions options = options_;
  EngineOptions& engine = options.engine;
  engine.timeouts.silence = std::chrono::milliseconds(std::lround(1000 * rank_timeout_));
  options.access.admin_user = options.fastdeploy.user;
  options.access.admin_password = options.fastdeploy.password;

  // Those are FastDeploy's defaults.
  const bool is_launcher = command_->count("--args") != 0 && command_->count("--port") == 0;
  const std::vector<int> ports = read_ports("--ports", ports_.empty() && is_launcher ? "8000,8002" : ports_);
  const std::optional<int> ranks = count_ranks(ports);
  engine.ranks = ranks.value_or(1);
  if (!hostfile_.empty())
    with_file(hostfile_, [&](std::string_view text) { engine.hosts = read_hosts(text, ranks); });
  try {
    if (!hosts_.empty()) engine.hosts = read_hosts(hosts_, ranks);
  } catch (const Error& error) {
    fail("--hosts: {}", error.what());
  }
  if (!engine.hosts.empty()) engine.ranks = count_ranks_on(engine.hosts);

  options.ports.clear();
  if (ports.empty()) options.ports.push_back({port_});
  add_rank_ports("--ports", ports, false, options);
  add_rank_ports("--metrics-ports", read_ports("--metrics-ports", metrics_ports_), true, options);
  // Newer versions of FastDeploy name the main port here.
  if (metrics_port_ && (*metrics_port_ == 0 || *metrics_port_ != options.ports.front().number))
    options.ports.push_back({*metrics_port_, {.metrics_only = true}});
  return options;
}

}  // namespace ballast
