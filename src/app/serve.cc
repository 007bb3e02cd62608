#include "app/serve.h"

#include <semaphore.h>

#include <csignal>

#include "app/devices.h"
#include "base/host.h"
#include "base/log.h"
#include "text/hub.h"

namespace ballast {
namespace {

sem_t time_to_stop;

void request_stop(int /*signal*/ = 0) { sem_post(&time_to_stop); }

std::unique_ptr<Deployment> deploy(const EngineOptions& options, const std::filesystem::path& folder,
                                   std::function<void()> on_failure, int& vocabulary) {
  const ModelChoice choice = choose_model(options, folder);
  const Model model = open_model(choice);
  vocabulary = model.program.vocabulary;
  for (const std::string& note : model.notes) log_info("{}", note);

  const Plan plan = make_plan(options, choice, model);
  log_info("{} on {}: {} rank(s) of {} thread(s) in up to {}, of which each has {} for {} tokens of KV cache",
           model.family, device_name(choice), options.ranks, plan.setup.threads,
           format_bytes(plan.host_bytes()), format_bytes(plan.memory.kv),
           int64_t{plan.setup.capacity.pages} * kPageTokens);
  if (!options.max_model_len && plan.max_model_len < model.program.context_length) {
    log_info("the KV cache limits a request to {} of the model's {} tokens", plan.max_model_len,
             model.program.context_length);
  }
  return std::make_unique<Deployment>(plan, model.program.experts_per_token, std::move(on_failure));
}

}  // namespace

Server::Server(const ServeOptions& options, std::function<void()> on_failure)
    : api_(options.access, options.port) {
  const std::filesystem::path folder = resolve_model(options.engine.model);
  const Clock::time_point start = Clock::now();
  int vocabulary = 0;
  deployment_ = deploy(options.engine, folder, std::move(on_failure), vocabulary);
  text_ = std::make_unique<ModelText>(folder, options.chat_template_file);
  deployment_->wait_until_ready();
  if (Balancer* const balancer = deployment_->balancer())
    balancer_ = std::make_unique<BalancerView>(*balancer);
  api_.attach({.name = options.served_model_name.empty() ? options.engine.model : options.served_model_name,
               .max_model_len = deployment_->plan().max_model_len,
               .vocabulary_size = vocabulary,
               .text = text_.get(),
               .generator = &deployment_->generator(),
               .balancer = balancer_.get()});
  log_info("ready after {:.1f} s at {}", seconds_since(start), url());
}

void serve(const ServeOptions& options) {
  sem_init(&time_to_stop, 0, 0);
  Server server(options, [] { request_stop(); });
  std::signal(SIGINT, request_stop);
  std::signal(SIGTERM, request_stop);
  while (sem_wait(&time_to_stop) != 0) continue;
  // A second signal ends the process at once.
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  server.deployment().throw_if_failed();
}

}  // namespace ballast
