#include "checkpoint/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "checkpoint/dialect.h"
#include "checkpoint/json_walk.h"

namespace ballast {
namespace {

using nlohmann::json;

constexpr uint64_t kLargestConfig = 16'000'000;

// Well within float32, which is what the ops compute in.
constexpr double kLeastNumber = 1e-30;
constexpr double kMostNumber = 1e30;

bool between(const json& value, double least, double most) {
  return value.is_number() && value.get<double>() >= least && value.get<double>() <= most;
}

auto whole_in(Config::Range range) {
  return [range](const json& value) {
    return between(value, range.least, range.most) && std::fmod(value.get<double>(), 1) == 0;
  };
}

bool is_text(const json& value) { return value.is_string(); }

}  // namespace

struct Config::Document {
  json root;
  std::string file;
  Faults* faults = nullptr;
  bool usable = true;
  json empty = json::object();
};

Config::Config(std::string_view text, const std::string& file, Faults& faults) {
  walk_json(text, file, [](JsonPath, const JsonValue&) {});  // for its errors and its limit on nesting
  document_ = std::make_shared<Document>(Document{json::parse(text), file, &faults});
  object_ = &document_->root;
}

Config Config::read(const std::filesystem::path& path, Faults& faults) {
  const File file(path);
  return {file.read_all(kLargestConfig), file.name(), faults};
}

std::string Config::spelling(std::string_view key) const {
  for (const std::string_view candidate : spellings_of_config_key(key)) {
    const auto found = object_->find(candidate);
    if (found != object_->end() && !found->is_null() && *found != document_->empty) return found.key();
  }
  return "";
}

const json* Config::find(std::string_view key) const {
  const std::string found = spelling(key);
  return found.empty() ? nullptr : &object_->at(found);
}

template <class T, class Valid>
T Config::value(std::string_view key, std::optional<T> fallback, T harmless, Valid valid,
                std::string_view wanted) const {
  const json* found = find(key);
  if (found == nullptr && fallback) return *fallback;
  if (found != nullptr && valid(*found)) return found->get<T>();
  reject(key, fmt::format("it must be {}", wanted));
  return harmless;
}

template <class T, class Valid>
std::vector<T> Config::list(std::string_view key, Valid valid, std::string_view wanted) const {
  const auto all_valid = [&](const json& found) {
    return found.is_array() && std::all_of(found.begin(), found.end(), valid);
  };
  return value<std::vector<T>>(key, std::vector<T>{}, {}, all_valid, fmt::format("a list of {}", wanted));
}

std::vector<std::string> Config::keys() const {
  std::vector<std::string> result;
  for (auto entry = object_->begin(); entry != object_->end(); ++entry) result.push_back(entry.key());
  return result;
}

Config Config::section(std::string_view key) const {
  const json* found = find(key);
  if (found != nullptr && !found->is_object()) reject(key, "it must be an object");
  Config inner = *this;
  inner.object_ = found != nullptr && found->is_object() ? found : &document_->empty;
  inner.prefix_ += excerpt(found != nullptr ? spelling(key) : key) + '.';
  return inner;
}

int Config::integer(std::string_view key, Range range, std::optional<int> fallback) const {
  return value(key, fallback, std::max(range.least, 1), whole_in(range),
               fmt::format("a whole number from {} to {}", range.least, range.most));
}

double Config::positive(std::string_view key, std::optional<double> fallback) const {
  const auto valid = [](const json& found) { return between(found, kLeastNumber, kMostNumber); };
  return value(key, fallback, 1.0, valid, fmt::format("a number from {} to {}", kLeastNumber, kMostNumber));
}

double Config::not_negative(std::string_view key, std::optional<double> fallback) const {
  const auto valid = [](const json& found) { return between(found, 0, kMostNumber); };
  return value(key, fallback, 1.0, valid, fmt::format("a number from 0 to {}", kMostNumber));
}

std::string Config::text(std::string_view key, std::optional<std::string_view> fallback) const {
  return value<std::string>(key, std::optional<std::string>(fallback), "", is_text, "a string");
}

bool Config::flag(std::string_view key, bool fallback) const {
  const auto valid = [](const json& found) { return found.is_boolean(); };
  return value<bool>(key, fallback, fallback, valid, "true or false");
}

std::vector<int> Config::integers(std::string_view key, Range range) const {
  return list<int>(key, whole_in(range), fmt::format("whole numbers from {} to {}", range.least, range.most));
}

std::vector<std::string> Config::texts(std::string_view key) const {
  return list<std::string>(key, is_text, "strings");
}

std::string Config::choice(std::string_view key, std::initializer_list<std::string_view> known) const {
  std::string chosen = text(key, *known.begin());
  if (std::ranges::find(known, chosen) == known.end()) {
    refuse(key,
           fmt::format("only {} {} supported", fmt::join(known, ", "), known.size() == 1 ? "is" : "are"));
  }
  return chosen;
}

void Config::refuse(std::string_view key, std::string_view reason) const {
  const json* found = find(key);
  document_->faults->add("{}: {}{} is {}, but {}", document_->file, prefix_,
                         excerpt(found != nullptr ? spelling(key) : key),
                         found != nullptr ? excerpt(found->dump(-1, ' ', true)) : "missing", reason);
}

void Config::reject(std::string_view key, std::string_view reason) const {
  refuse(key, reason);
  document_->usable = false;
}

bool Config::usable() const { return document_->usable; }

}  // namespace ballast
