#include "app/serve.h"

#include <semaphore.h>

#include <csignal>
#include <indicators/progress_bar.hpp>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/user_files.h"
#include "deployment/devices.h"
#include "text/hub.h"

namespace ballast {
namespace {

sem_t time_to_stop;
std::atomic<bool> was_signalled = false;
std::atomic<bool> must_hurry = false;

void on_signal(int signal) {
  if (was_signalled.exchange(true) || signal == SIGINT) must_hurry = true;
  sem_post(&time_to_stop);
}

// Also when the ranks are lost for good: the requests' errors have yet to reach their clients.
void finish_requests(Server& server, double most_seconds) {
  if (must_hurry || server.drain()) return;
  log_info("finishing the open requests, for up to {:g} s", most_seconds);
  for (const auto asked = Clock::now();
       seconds_since(asked) < most_seconds && !must_hurry && !server.drain();)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

void log_plan(const Model& model, const Plan& plan, const EngineOptions& options) {
  for (const std::string& note : model.notes) log_info("{}", note);
  if (options.device == "auto" && std::filesystem::exists("/dev/nvidiactl"))
    log_info("there is a GPU, but the CUDA back end has not yet run on one, so only --device cuda uses it");
  for (const Host& host : plan.hosts) {
    const Seat& seat = *std::ranges::find(plan.seats, &host - plan.hosts.data(), &Seat::host);
    log_info(
        "{} on {}{}: {} rank(s) of {} thread(s) in up to {}, of which each has {} for {} tokens of KV cache",
        model.family, device_name(plan.setup.model), options.hosts.empty() ? "" : " of " + host.name,
        host.ranks, seat.threads, format_bytes(plan.bytes_on(host)), format_bytes(plan.memory.kv),
        int64_t{plan.setup.capacity.pages} * kPageTokens);
  }
  const Topology& topology = plan.experts.topology;
  if (const int replicas = topology.copies - topology.experts; replicas < options.redundant_experts) {
    log_info("each layer gets {} replicas, not {}: no rank holds an expert twice", replicas,
             options.redundant_experts);
  }
  if (!options.max_model_len && plan.max_model_len < model.program.context_length) {
    log_info("the KV cache limits a request to {} of the model's {} tokens", plan.max_model_len,
             model.program.context_length);
  }
}

}  // namespace

void wait_showing_progress(const Deployment& deployment) {
  if (isatty(STDERR_FILENO) == 0) return deployment.wait_until_ready();
  namespace option = indicators::option;
  indicators::ProgressBar bar{option::BarWidth{40}, option::PrefixText{"Loading "},
                              option::ShowPercentage{true}, option::Stream{std::cerr}};
  const auto end_bar = [](indicators::ProgressBar* shown) {
    if (!shown->is_completed()) shown->mark_as_completed();
  };
  const std::unique_ptr<indicators::ProgressBar, decltype(end_bar)> ending(&bar, end_bar);
  deployment.wait_until_ready([&](double fraction) {
    if (!bar.is_completed()) bar.set_progress(static_cast<size_t>(100 * fraction));
  });
}

Server::Server(const ServeOptions& options, std::function<void()> on_failure)
    : api_(options.access, options.ports, options.most_sequences) {
  try {
    load(options, std::move(on_failure));
  } catch (...) {
    api_.stop();  // before the deployment that it watches is gone
    throw;
  }
}

void Server::load(const ServeOptions& options, std::function<void()> on_failure) {
  const std::filesystem::path folder = resolve_model(options.engine.model);
  Deployment::Hooks hooks{.on_failure = std::move(on_failure)};
  if (const std::filesystem::path tables = options.fastdeploy.tables_folder; !tables.empty()) {
    create_directories(tables);
    hooks.save_balance = [this, tables](const BalancerStatus& status) {
      write_file(tables / kFastDeployTablesFile, fastdeploy_tables(status, model_layers_).dump());
    };
  }
  deployment_ = std::make_unique<Deployment>(options.engine, folder, std::move(hooks));
  const Program& program = deployment_->model().program;
  model_layers_ = static_cast<int>(program.caches.size());
  log_plan(deployment_->model(), deployment_->plan(), options.engine);
  deployment_->start();
  api_.watch(*deployment_);
  text_ = std::make_unique<ModelText>(folder, options.text);
  text_->prepare_grammars(program.vocabulary);
  wait_showing_progress(*deployment_);

  if (Balancer* const balancer = deployment_->balancer()) {
    balancer_ = std::make_unique<BalancerView>(*balancer);
    fastdeploy_ = std::make_unique<FastDeployView>(
        *balancer, FastDeployView::Settings{model_layers_, options.fastdeploy.most_ips_bytes});
  }
  api_.attach({.name = options.served_model_name.empty() ? options.engine.model : options.served_model_name,
               .max_model_len = deployment_->plan().max_model_len,
               .vocabulary_size = program.vocabulary,
               .text = text_.get(),
               .generator = deployment_.get(),
               .balancer = balancer_.get(),
               .fastdeploy = fastdeploy_.get()});
}

void serve(const ServeOptions& options) {
  std::signal(SIGPIPE, SIG_IGN);  // serving goes on when the log's reader has gone
  sem_init(&time_to_stop, 0, 0);
  const Clock::time_point start = Clock::now();
  Server server(options, [] { sem_post(&time_to_stop); });
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
  log_info("ready after {:.1f} s at {}", seconds_since(start), server.url());
  while (sem_wait(&time_to_stop) != 0) continue;
  finish_requests(server, options.shutdown_seconds);
  // Another signal ends the process at once.
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  server.deployment().throw_if_failed();
}

}  // namespace ballast
