#include "deployment/request_router.h"

#include <algorithm>

namespace ballast {
namespace {

// A request that was running at two losses runs without the other such ones. At one more, it fails.
constexpr int kSuspectLosses = 2;
// This many tokens show that neither its prompt nor its decoding ends a rank.
constexpr int kClearingTokens = 4;
// One more request on a rank is taken to be as much of a delay as this many prompt tokens.
constexpr size_t kTokensPerRequest = 256;

// Leaves what remains to be done.
void advance(Generation& generation, const Generated& generated) {
  if (generated.in_prompt) return void(++generation.first_scored);
  generation.first_scored = Generation::kNoScores;
  generation.prompt.push_back(generated.chosen.token);
  --generation.max_tokens;
  ++generation.made;
  generation.mask.clear();
}

}  // namespace

RequestId RequestRouter::submit(Generation generation, std::optional<RankId> rank,
                                Generator::OnToken on_token) {
  const std::vector<uint64_t> pages = name_pages(generation);
  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) throw std::runtime_error(failure_);
  const auto request = open_.emplace_hint(open_.end(), static_cast<RequestId>(++last_request_),
                                          Open{std::make_shared<Generator::OnToken>(std::move(on_token)),
                                               std::move(generation), rank, Clock::now()});
  if (!ranks_.empty()) send(request, pages);
  return request->first;
}

void RequestRouter::cancel(RequestId request) {
  std::unique_lock lock(mutex_);
  const auto found = open_.find(request);
  if (found == open_.end()) return;
  if (found->second.rank) sender_.send(*found->second.rank, command::Cancel{request});
  const Open removed = remove(found);
  lock.unlock();  // the callback's destructor may cancel too
}

void RequestRouter::allow(RequestId request, TokenMask mask) {
  const std::scoped_lock lock(mutex_);
  const auto found = open_.find(request);
  if (found == open_.end()) return;
  if (found->second.rank) sender_.send(*found->second.rank, command::Allow{request, mask});
  found->second.rest.mask = std::move(mask);
}

size_t RequestRouter::held() const {
  const std::scoped_lock lock(mutex_);
  size_t sent = 0;
  for (const Destination& rank : ranks_) sent += rank.requests;
  return open_.size() - sent;
}

RankId RequestRouter::choose(const Open& open, std::span<const uint64_t> pages) const {
  if (open.wanted_rank) return static_cast<RankId>(index(*open.wanted_rank) % ranks_.size());
  const auto delay = [&](const Destination& rank) {
    return rank.unread + rank.requests * kTokensPerRequest +
           (pages.size() - rank.prefixes.count_known(pages)) * kPageTokens;
  };
  // Equal ranks take turns, so that their caches fill evenly.
  size_t best = last_request_ % ranks_.size();
  size_t least = delay(ranks_[best]);
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    if (const size_t own = delay(ranks_[rank]); own < least) best = rank, least = own;
  }
  return static_cast<RankId>(best);
}

void RequestRouter::send(Requests::iterator request, std::span<const uint64_t> pages) {
  Open& open = request->second;
  open.rank = choose(open, pages);
  Destination& rank = ranks_[index(*open.rank)];
  open.tokens = 0;
  open.unread = open.rest.prompt.size() - rank.prefixes.count_known(pages) * kPageTokens;
  rank.unread += open.unread;
  ++rank.requests;
  rank.prefixes.remember(pages);
  sender_.send(*open.rank, command::Submit{request->first, open.rest});
  sender_.broadcast(command::Wake{});
}

void RequestRouter::try_next_suspect() {
  for (; !suspects_.empty(); suspects_.pop_front()) {
    const auto found = open_.find(suspects_.front());
    if (found == open_.end() || found->second.losses == 0) continue;
    if (!found->second.rank) send(found, name_pages(found->second.rest));
    return;
  }
}

RequestRouter::Open RequestRouter::remove(Requests::iterator request) {
  Open open = std::move(open_.extract(request).mapped());
  if (open.rank) {
    Destination& rank = ranks_[index(*open.rank)];
    rank.unread -= open.unread;
    --rank.requests;
    // The next turn of a conversation begins with this answer.
    if (ranks_.size() > 1) rank.prefixes.remember(name_pages(open.rest));
  }
  try_next_suspect();
  return open;
}

void RequestRouter::pass_on(report::Tokens& tokens) {
  for (auto& [request, generated] : tokens.entries) {
    std::unique_lock lock(mutex_);
    const auto found = open_.find(request);
    if (found == open_.end()) continue;
    Open& open = found->second;
    const Callback on_token = open.on_token;
    advance(open.rest, generated);
    if (!generated.in_prompt) {
      ranks_[index(open.rank.value())].unread -= std::exchange(open.unread, 0);
      if (++open.tokens == kClearingTokens && std::exchange(open.losses, 0) != 0) try_next_suspect();
    }
    if (generated.finish != Finish::none) remove(found);
    lock.unlock();
    (*on_token)(std::move(generated));
  }
}

void RequestRouter::pause(bool lost) {
  {
    const std::scoped_lock lock(mutex_);
    ranks_.clear();
    suspects_.clear();
    for (auto& [request, open] : open_) {
      if (!std::exchange(open.rank, {})) continue;
      open.held_since = Clock::now();
      open.losses += lost ? 1 : 0;
    }
  }
  fail_those([](const Open& open) { return open.losses > kSuspectLosses; },
             {.finish = Finish::error, .error = "a rank was lost each time that this request was tried"});
}

void RequestRouter::resume(int ranks, size_t cached_pages) {
  const std::scoped_lock lock(mutex_);
  for (int rank = 0; rank < ranks; ++rank) ranks_.push_back({PrefixMemory(ranks > 1 ? cached_pages : 0)});
  for (auto request = open_.begin(); request != open_.end(); ++request) {
    request->second.losses < kSuspectLosses ? send(request, name_pages(request->second.rest))
                                            : suspects_.push_back(request->first);
  }
  try_next_suspect();
}

void RequestRouter::expire(Clock::time_point held_before, const std::string& reason) {
  fail_those([&](const Open& open) { return open.held_since < held_before; },
             {.finish = Finish::error, .error = reason, .worth_retrying = true});
}

void RequestRouter::close(const std::string& reason) {
  {
    const std::scoped_lock lock(mutex_);
    failure_ = reason;
  }
  pause(false);
  expire(Clock::time_point::max(), reason);
}

void RequestRouter::fail_those(const std::function<bool(const Open&)>& fails, const Generated& error) {
  std::vector<Open> failed;
  std::unique_lock lock(mutex_);
  for (auto next = open_.begin(); next != open_.end();) {
    if (const auto request = next++; fails(request->second)) failed.push_back(remove(request));
  }
  lock.unlock();
  for (const Open& open : failed) (*open.on_token)(error);
}

}  // namespace ballast
