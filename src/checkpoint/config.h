#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/faults.h"

namespace ballast {

// An object of a config.json. A key is found under any of its spellings (see dialect.h), and null counts as
// absent. A bad or missing value is recorded as a fault and read as a harmless one, so that one pass finds
// them all.
class Config {
 public:
  struct Range {
    int least = 0;
    int most = 0;
  };

  // Both throw Error if the text is not a JSON object.
  Config(std::string_view text, const std::string& file, Faults& faults);
  static Config read(const std::filesystem::path& path, Faults& faults);

  bool has(std::string_view key) const { return find(key) != nullptr; }
  std::vector<std::string> keys() const;
  Config section(std::string_view key) const;  // empty if absent

  // Without a fallback, the key is required.
  int integer(std::string_view key, Range range, std::optional<int> fallback = {}) const;
  double positive(std::string_view key, std::optional<double> fallback = {}) const;
  double not_negative(std::string_view key, std::optional<double> fallback = {}) const;
  std::string text(std::string_view key, std::optional<std::string_view> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::vector<int> integers(std::string_view key, Range range) const;  // empty if absent
  std::vector<std::string> texts(std::string_view key) const;          // empty if absent

  // The key's text, which is the first of `known` if absent and is refused if it is none of them.
  std::string choice(std::string_view key, std::initializer_list<std::string_view> known) const;

  // For a value that is well formed but not implemented. The model's shapes are still known.
  void refuse(std::string_view key, std::string_view reason) const;
  // For a value that describes no model, after which usable() is false.
  void reject(std::string_view key, std::string_view reason) const;
  bool usable() const;

 private:
  struct Document;

  std::string spelling(std::string_view key) const;
  const nlohmann::json* find(std::string_view key) const;
  template <class T, class Valid>
  T value(std::string_view key, std::optional<T> fallback, T harmless, Valid valid,
          std::string_view wanted) const;
  template <class T, class Valid>
  std::vector<T> list(std::string_view key, Valid valid, std::string_view wanted) const;

  std::shared_ptr<Document> document_;
  const nlohmann::json* object_ = nullptr;
  std::string prefix_;  // the keys that lead to the object
};

}  // namespace ballast
