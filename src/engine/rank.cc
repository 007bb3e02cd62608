#include "engine/rank.h"

#include <algorithm>
#include <utility>

#include "base/overloaded.h"

namespace ballast {
namespace {

using namespace std::chrono_literals;

constexpr auto kRestAfter = 1000ms;
constexpr int kStepsPerStagingTime = 10;

}  // namespace

Rank::Rank(const RankSetup& setup, const BackendSetup& parts, Backend& backend, RankLink& link,
           std::vector<int> cores)
    : setup_(setup),
      parts_(parts),
      backend_(backend),
      link_(link),
      cores_(std::move(cores)),
      engine_(parts.program, backend, parts.team, setup.capacity, setup.rules),
      experts_(parts.program, backend, parts.exchange.rank()),
      shares_(setup.placement, parts.program, parts.exchange),
      headers_(parts.exchange.rank_count()),
      transfers_(headers_.size()) {}

void Rank::load() {
  load_model(parts_, backend_, experts_, setup_.placement,
             [&](double fraction) { link_.send(report::Loading{fraction}); });
  for (size_t layer = 0; layer < setup_.drawn_routes.size(); ++layer) {
    backend_.draw_routes(static_cast<ExpertLayerId>(layer), setup_.drawn_routes[layer]);
  }
}

void Rank::serve() {
  load();
  link_.send(report::Ready{});
  for (bool rested = true;;) {
    const bool occupied = must_step() || staging_;
    std::optional<Command> command = link_.receive(occupied ? 0ms : rested ? RankLink::kForever : kRestAfter);
    rested = !occupied && !command;
    if (rested) backend_.rest(engine_.scheduler().pages().empty_pages());
    for (; command; command = link_.receive(0ms)) obey(*command);
    if (must_step()) {
      step();
    } else if (staging_) {
      stage(1ms);
    }
  }
}

void Rank::obey(Command& command) {
  const Overloaded visitor{[&](command::Submit& submit) {
                             engine_.scheduler().submit(submit.request, std::move(submit.generation));
                           },
                           [&](command::Cancel& cancel) { engine_.scheduler().cancel(cancel.request); },
                           [&](command::Wake&) { ++wakes_; },
                           [&](command::Stage& stage) {
                             staging_.emplace(experts_.prepare(std::move(stage.changes)), parts_.weights,
                                              cores_);
                           },
                           [&](command::Commit&) { ++commits_, ++wakes_; },
                           [&](command::Abort&) { experts_.abort(); },
                           [](RankSetup&) {}};
  std::visit(visitor, command);
}

void Rank::agree(Scheduler::Step& step) {
  Header& own = headers_[index(parts_.exchange.rank())];
  own = {step.batch.size(), !engine_.scheduler().idle(), step.decoding != 0, step.prompt_rows != 0, wakes_,
         commits_};
  for (size_t rank = 0; rank < headers_.size(); ++rank) {
    transfers_[rank] = {std::as_bytes(std::span(&own, 1)),
                        std::as_writable_bytes(std::span(&headers_[rank], 1))};
  }
  parts_.exchange.all_to_all(transfers_);

  group_ = own;
  step.batch.rank_sizes.clear();
  for (const Header& header : headers_) {
    step.batch.rank_sizes.push_back(header.size);
    group_.busy |= header.busy;
    group_.decodes |= header.decodes;
    group_.reads_prompt |= header.reads_prompt;
    group_.wakes = std::min(group_.wakes, header.wakes);
    group_.commits = std::min(group_.commits, header.commits);
  }
}

void Rank::step() {
  const Clock::time_point start = Clock::now();
  const uint64_t commits_before = group_.commits;
  Scheduler::Step& planned = engine_.plan(group_.decodes);
  agree(planned);
  if (group_.commits != commits_before) {
    for (const LayerChange& change : experts_.changes()) shares_.place(change);
    experts_.commit();
    link_.send(report::Switched{});
  }
  if (!group_.busy) return report_work();

  const Clock::time_point sharing_start = Clock::now();
  planned.batch.shares =
      shares_.refresh(planned.batch.rank_sizes, group_.reads_prompt, backend_.counts().tokens);
  work_.sharing_seconds += seconds_since(sharing_start);

  const uint64_t active_before = backend_.counts().active;
  report::Tokens tokens{engine_.run(group_.reads_prompt)};
  work_.step_seconds += seconds_since(start);
  if (!group_.reads_prompt) {
    ++work_.decode_steps;
    work_.active_experts += backend_.counts().active - active_before;
  }
  const auto finishes = [](const auto& entry) { return entry.generated.finish != Finish::none; };
  if (seconds_since(last_work_report_) >= setup_.work_report_seconds ||
      std::ranges::any_of(tokens.entries, finishes))
    report_work();
  if (!tokens.entries.empty()) link_.send(std::move(tokens));

  staging_time_ =
      std::min(staging_time_, Clock::duration::zero()) + (Clock::now() - start) / kStepsPerStagingTime;
  while (staging_ && staging_time_ > Clock::duration::zero()) {
    const Clock::time_point before = Clock::now();
    const bool advanced = stage({});
    staging_time_ -= Clock::now() - before;
    if (!advanced) break;
  }
}

void Rank::report_work() {
  const std::vector<uint64_t>& tokens = backend_.counts().tokens;
  reported_tokens_.resize(tokens.size());
  std::ranges::transform(tokens, reported_tokens_, std::back_inserter(work_.expert_tokens), std::minus());
  reported_tokens_ = tokens;
  link_.send(std::exchange(work_, {}));
  last_work_report_ = Clock::now();
}

bool Rank::stage(Clock::duration patience) {
  report::Staged result;
  try {
    if (!staging_->done()) return staging_->advance(parts_.team, patience);
  } catch (const std::exception& error) {
    result.error = error.what();
  }
  staging_.reset();
  link_.send(result);
  return false;
}

}  // namespace ballast
