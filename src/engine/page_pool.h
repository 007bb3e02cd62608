#pragma once

#include <list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "program/step.h"

namespace ballast {

// The pages that one sequence holds.
struct PageTable {
  std::vector<PageId> pages;
  size_t published = 0;     // how many of them others can find
  uint64_t last_entry = 0;  // the cache's name for the tokens in those
};

// Hands out KV pages, and remembers what released ones hold until their room is needed, so that a sequence
// that starts like an earlier one need not be computed again. Prefixes are compared token by token.
class PagePool {
 public:
  PagePool(int pages, bool prefix_cache);

  // Gives an empty table room for `tokens`, and returns how many of them are cached, up to `most_reused`.
  // The end of that prefix may need a page copied. Returns nothing, and holds nothing, without room.
  std::optional<size_t> admit(PageTable& table, std::span<const Token> tokens, size_t most_reused,
                              const std::string& salt, std::vector<StepBatch::PageCopy>& copies);

  // Makes room for `tokens` tokens in all, if it can.
  bool grow(PageTable& table, size_t tokens);

  // `computed` are the tokens whose keys and values are in the table's pages.
  void publish(PageTable& table, std::span<const Token> computed, const std::string& salt);
  void release(PageTable& table, std::span<const Token> computed, const std::string& salt);

  // The pages that have been used and hold nothing now.
  std::span<const PageId> empty_pages() const { return empty_; }
  size_t available() const { return capacity_ - pages_.size() + empty_.size() + idle_.size(); }

 private:
  // The tokens of one page, after those of another entry, or after the salt if `parent` is 0.
  struct Key {
    uint64_t parent;
    std::string salt;
    std::vector<Token> tokens;
    auto operator<=>(const Key&) const = default;
  };
  struct Entry {
    uint64_t name;
    PageId page;
  };
  using Cache = std::map<Key, Entry>;

  struct Page {
    int users = 0;
    std::optional<Cache::iterator> entry;
    std::list<PageId>::iterator idle_place;  // if it has an entry and no users
  };

  static Key next_key(const PageTable& table, std::span<const Token> tokens, const std::string& salt);
  void publish_next(PageTable& table, std::span<const Token> computed, const std::string& salt);
  std::pair<PageId, size_t> longest_match(const Key& key) const;
  PageId allocate();

  size_t capacity_;
  bool prefix_cache_;
  std::vector<Page> pages_;  // only those that have ever been used
  std::vector<PageId> empty_;
  std::list<PageId> idle_;  // cached, and used by nobody; oldest first
  Cache cache_;
  uint64_t last_name_ = 0;
};

}  // namespace ballast
