#include "server/request_router.h"

#include <algorithm>

namespace ballast {

RequestRouter::RequestRouter(int ranks, CommandSender& sender) : sender_(sender), open_counts_(ranks) {
  for (int rank = 0; rank < ranks; ++rank)
    health_.push_back({.rank = static_cast<RankId>(rank), .state = "loading"});
}

RequestId RequestRouter::submit(Generation generation, std::function<void(Generated)> on_token) {
  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) throw std::runtime_error(failure_);
  const auto request = static_cast<RequestId>(++last_request_);
  const auto least = std::ranges::min_element(open_counts_);
  const auto rank = static_cast<RankId>(least - open_counts_.begin());
  ++*least;
  open_[request] = {rank, std::make_shared<Callback::element_type>(std::move(on_token)), generation};
  if (!all_ready()) return request;
  sender_.send(rank, command::Submit{request, std::move(generation)});
  sender_.broadcast(command::Wake{});
  return request;
}

void RequestRouter::cancel(RequestId request) {
  std::unique_lock lock(mutex_);
  const auto closed = open_.extract(request);
  if (closed.empty()) return;
  --open_counts_[index(closed.mapped().rank)];
  if (all_ready()) sender_.send(closed.mapped().rank, command::Cancel{request});
  lock.unlock();  // the callback's destructor may cancel too
}

std::vector<RankHealth> RequestRouter::health() const {
  const std::scoped_lock lock(mutex_);
  return health_;
}

void RequestRouter::on_report(RankId rank, Report& report) {
  if (auto* tokens = std::get_if<report::Tokens>(&report)) {
    for (auto& entry : tokens->entries) pass_on(entry);
    return;
  }
  std::unique_lock lock(mutex_);
  RankHealth& health = health_[index(rank)];
  if (const auto* hello = std::get_if<report::Hello>(&report)) {
    health.host = hello->host;
    health.pid = hello->pid;
  } else if (std::holds_alternative<report::Ready>(report)) {
    health.state = "ready";
    if (!all_ready() || open_.empty()) return;
    for (const auto& [request, open] : open_) sender_.send(open.rank, command::Submit{request, open.rest});
    sender_.broadcast(command::Wake{});
  } else if (const auto* failed = std::get_if<report::Failed>(&report)) {
    health.state = "failed";
    // The others cannot take a step without it.
    if (failure_.empty()) failure_ = fmt::format("rank {} failed: {}", index(rank), failed->reason);
    const std::map<RequestId, Open> lost = std::exchange(open_, {});
    lock.unlock();
    for (const auto& [request, open] : lost) (*open.on_token)({.finish = Finish::error, .error = failure_});
  }
}

void RequestRouter::on_restart() {
  constexpr int kMostLosses = 3;
  std::vector<Callback> given_up;
  std::unique_lock lock(mutex_);
  const bool were_running = all_ready();
  for (RankHealth& health : health_) health = {.rank = health.rank, .state = "restarting"};
  for (auto next = open_.begin(); were_running && next != open_.end();) {
    const auto request = next++;
    if (++request->second.losses < kMostLosses) continue;
    given_up.push_back(request->second.on_token);
    close(request);
  }
  lock.unlock();
  const std::string error =
      fmt::format("a rank was lost {} times in a row while it worked on this request", kMostLosses);
  for (const Callback& on_token : given_up) (*on_token)({.finish = Finish::error, .error = error});
}

bool RequestRouter::all_ready() const {
  return std::ranges::all_of(health_, [](const RankHealth& health) { return health.state == "ready"; });
}

void RequestRouter::close(std::map<RequestId, Open>::iterator request) {
  --open_counts_[index(request->second.rank)];
  open_.erase(request);
}

void RequestRouter::pass_on(report::Tokens::Entry& entry) {
  std::unique_lock lock(mutex_);
  const auto found = open_.find(entry.request);
  if (found == open_.end()) return;
  const Callback on_token = found->second.on_token;
  Open& open = found->second;
  open.rest.prompt.push_back(entry.generated.chosen.token);
  --open.rest.max_tokens;
  open.losses = 0;
  if (entry.generated.finish != Finish::none) close(found);
  lock.unlock();
  (*on_token)(std::move(entry.generated));
}

}  // namespace ballast
