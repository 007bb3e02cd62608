#include "engine/page_pool.h"

#include <algorithm>
#include <ranges>

#include "base/numbers.h"

namespace ballast {

PagePool::PagePool(int pages, bool prefix_cache) : capacity_(pages), prefix_cache_(prefix_cache) {}

PagePool::Key PagePool::next_key(const PageTable& table, std::span<const Token> tokens,
                                 const std::string& salt) {
  const auto rest = tokens.subspan(table.published * kPageTokens);
  return {table.last_entry,
          table.last_entry == 0 ? salt : "",
          {rest.begin(), rest.begin() + std::min<ptrdiff_t>(kPageTokens, std::ssize(rest))}};
}

// The entry that shares most tokens with a key is next to it in the cache's order.
std::pair<PageId, size_t> PagePool::longest_match(const Key& key) const {
  std::pair<PageId, size_t> best{};
  const auto consider = [&](Cache::const_iterator entry) {
    if (entry->first.parent != key.parent || entry->first.salt != key.salt) return;
    const size_t shared = std::ranges::mismatch(key.tokens, entry->first.tokens).in1 - key.tokens.begin();
    if (shared > best.second) best = {entry->second.page, shared};
  };
  const auto after = cache_.lower_bound(key);
  if (after != cache_.end()) consider(after);
  if (after != cache_.begin()) consider(std::prev(after));
  return best;
}

std::optional<size_t> PagePool::admit(PageTable& table, std::span<const Token> tokens, size_t most_reused,
                                      const std::string& salt, std::vector<StepBatch::PageCopy>& copies) {
  const auto reusable = tokens.first(most_reused);
  while ((table.published + 1) * kPageTokens <= reusable.size()) {
    const auto found = cache_.find(next_key(table, reusable, salt));
    if (found == cache_.end()) break;
    Page& page = pages_[index(found->second.page)];
    if (page.users++ == 0) idle_.erase(page.idle_place);
    table.pages.push_back(found->second.page);
    table.last_entry = found->second.name;
    ++table.published;
  }
  const auto [similar, shared] = longest_match(next_key(table, reusable, salt));
  if (!grow(table, tokens.size())) {
    release(table, {}, salt);
    return std::nullopt;
  }
  if (shared != 0) copies.push_back({similar, table.pages[table.published]});
  return table.published * kPageTokens + shared;
}

bool PagePool::grow(PageTable& table, size_t tokens) {
  const size_t needed = divide_up(tokens, kPageTokens);
  if (needed > table.pages.size() + available()) return false;
  while (table.pages.size() < needed) table.pages.push_back(allocate());
  return true;
}

PageId PagePool::allocate() {
  auto id = static_cast<PageId>(pages_.size());
  if (!empty_.empty()) {
    id = empty_.back();
    empty_.pop_back();
  } else if (pages_.size() < capacity_) {
    pages_.emplace_back();
  } else {
    id = idle_.front();
    idle_.pop_front();
    cache_.erase(*pages_[index(id)].entry);
  }
  pages_[index(id)] = {.users = 1};
  return id;
}

// If another sequence has published the same tokens meanwhile, its page stays the cached one.
void PagePool::publish_next(PageTable& table, std::span<const Token> computed, const std::string& salt) {
  const PageId page = table.pages[table.published];
  const auto [entry, added] = cache_.try_emplace(next_key(table, computed, salt), Entry{++last_name_, page});
  if (added) pages_[index(page)].entry = entry;
  table.last_entry = entry->second.name;
  ++table.published;
}

void PagePool::publish(PageTable& table, std::span<const Token> computed, const std::string& salt) {
  while (prefix_cache_ && (table.published + 1) * kPageTokens <= computed.size())
    publish_next(table, computed, salt);
}

void PagePool::release(PageTable& table, std::span<const Token> computed, const std::string& salt) {
  while (prefix_cache_ && table.published * kPageTokens < computed.size())
    publish_next(table, computed, salt);
  // The last pages go first, since they are of no use without those before them.
  for (const PageId id : table.pages | std::views::reverse) {
    Page& page = pages_[index(id)];
    if (--page.users != 0) continue;
    if (page.entry) {
      page.idle_place = idle_.insert(idle_.end(), id);
    } else {
      empty_.push_back(id);
    }
  }
  table = {};
}

}  // namespace ballast
