#include "engine/rank.h"

#include <algorithm>
#include <utility>

#include "base/overloaded.h"

namespace ballast {
namespace {

using namespace std::chrono_literals;

constexpr auto kRestAfter = 1000ms;

}  // namespace

Rank::Rank(const RankSetup& setup, const BackendSetup& parts, Backend& backend, Surroundings surroundings)
    : setup_(setup),
      parts_(parts),
      backend_(backend),
      link_(surroundings.link),
      exchange_(surroundings.exchange),
      engine_(parts.program, backend, parts.team, setup.capacity, setup.rules),
      experts_(parts.program, backend, parts.exchange.rank()),
      stager_(parts, experts_, std::move(surroundings.staging)),
      shares_(setup.placement, parts.program, parts.exchange),
      headers_(parts.exchange.rank_count()),
      transfers_(headers_.size()) {}

void Rank::serve() {
  report::Ready ready = load_model(parts_, backend_, experts_, setup_.placement,
                                   [&](double fraction) { link_.send(report::Loading{fraction}); });
  if (setup_.compares_experts) ready.dense_hash += hash_expert_samples(parts_);
  link_.send(std::move(ready));
  for (bool rested = true;;) {
    const bool occupied = must_step() || stager_.is_busy();
    exchange_.pulse().begin(Pulse::Activity::idle);
    std::optional<Command> command = link_.receive(occupied ? 0ms : rested ? RankLink::kForever : kRestAfter);
    exchange_.pulse().begin(Pulse::Activity::working);
    rested = !occupied && !command;
    if (rested) backend_.rest(engine_.scheduler().pages().empty_pages());
    for (; command; command = link_.receive(0ms)) obey(*command);
    must_step() ? step() : stager_.work_while_idle();
    for (Command& later : std::exchange(put_off_, {})) obey(later);
    if (std::optional<report::Staged> staged = stager_.take_result()) link_.send(std::move(*staged));
  }
}

void Rank::obey(Command& command) {
  const Overloaded visitor{
      [&](command::Submit& submit) {
        engine_.scheduler().submit(submit.request, std::move(submit.generation));
      },
      [&](command::Cancel& cancel) { engine_.scheduler().cancel(cancel.request); },
      [&](command::Allow& allow) { engine_.scheduler().allow(allow.request, allow.mask); },
      [&](command::Wake&) { ++wakes_; },
      [&](command::Stage& stage) { stager_.start(std::move(stage.changes)); },
      [&](command::Commit&) { ++commits_, ++wakes_; },
      [&](command::Abort&) { experts_.abort(); },
      [&](command::DrawRoutes& routes) {
        for (size_t layer = 0; layer < routes.loads.size(); ++layer)
          backend_.draw_routes(static_cast<ExpertLayerId>(layer), routes.loads[layer]);
      },
      [](RankSetup&) {}};
  std::visit(visitor, command);
}

void Rank::fetch_masks(std::chrono::milliseconds patience) {
  for (auto command = link_.receive(patience); command; command = link_.receive(0ms)) {
    auto* const allow = std::get_if<command::Allow>(&*command);
    if (allow == nullptr || !engine_.scheduler().allow(allow->request, allow->mask))
      put_off_.push_back(std::move(*command));
  }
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

void Rank::switch_placement() {
  const Clock::time_point start = Clock::now();
  for (const LayerChange& change : experts_.changes()) shares_.place(change);
  experts_.commit();
  const double seconds = seconds_since(start);
  effort_.moving_seconds += seconds;
  link_.send(report::Switched{seconds});
}

// Whoever sees a request end finds its work counted.
void Rank::pass_on(Engine::Tokens tokens) {
  const auto finishes = [](const auto& entry) { return entry.generated.finish != Finish::none; };
  if (std::ranges::any_of(tokens, finishes)) report_work();
  if (!tokens.empty()) link_.send(report::Tokens{std::move(tokens)});
}

void Rank::count_active_experts(bool of_decode_step) {
  const uint64_t before = std::exchange(counted_active_, backend_.counts().active);
  if (of_decode_step) effort_.active_experts += counted_active_ - before;
}

void Rank::catch_up() {
  Engine::Tokens tokens = engine_.catch_up();
  count_active_experts(true);
  pass_on(std::move(tokens));
}

void Rank::step() {
  const Clock::time_point start = Clock::now();
  const uint64_t commits_before = group_.commits;
  Scheduler::Step& planned = engine_.plan(group_.decodes);
  agree(planned);
  if (group_.commits != commits_before) switch_placement();
  const bool is_empty =
      std::ranges::all_of(headers_, [](const Header& header) { return header.size.rows == 0; });
  const bool starts_ahead = !is_empty && backend_.starts_at_once(planned.batch);
  if (!starts_ahead) catch_up();
  if (!group_.busy) {
    effort_.step_seconds += seconds_since(start);
    return report_work();
  }
  if (is_empty) return fetch_masks(1ms);  // if any sequence is left, it waits for one

  const Clock::time_point sharing_start = Clock::now();
  planned.batch.shares =
      shares_.refresh(planned.batch.rank_sizes, group_.reads_prompt, backend_.counts().tokens);
  effort_.sharing_seconds += seconds_since(sharing_start);

  engine_.start();
  if (starts_ahead) catch_up();
  Engine::Tokens tokens = engine_.finish(group_.reads_prompt, [this] { fetch_masks(0ms); });
  effort_.step_seconds += seconds_since(start);
  if (!group_.reads_prompt) ++effort_.decode_steps;
  count_active_experts(!group_.reads_prompt);
  if (seconds_since(last_work_report_) >= setup_.work_report_seconds) report_work();
  pass_on(std::move(tokens));

  const double staging = seconds(stager_.work_after_step(Clock::now() - start));
  effort_.moving_seconds += staging;
  effort_.step_seconds += staging;
}

void Rank::report_work() {
  last_work_report_ = Clock::now();
  const ExpertCounts& counts = backend_.counts();
  effort_.expert_rows = counts.rows;
  effort_.waiting_seconds = exchange_.waited_seconds();
  report::Work work{.effort = effort_, .occupancy = engine_.scheduler().occupancy()};
  reported_tokens_.resize(counts.tokens.size());
  std::ranges::transform(counts.tokens, reported_tokens_, std::back_inserter(work.expert_tokens),
                         std::minus());
  reported_tokens_ = counts.tokens;
  link_.send(std::move(work));
  const double seconds = seconds_since(last_work_report_);
  effort_.sharing_seconds += seconds;
  effort_.step_seconds += seconds;
}

}  // namespace ballast
