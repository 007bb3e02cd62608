#include "text/call_parser.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

namespace ballast {
namespace {

using nlohmann::json;
using Syntax = CallFormat::Syntax;
using Match = Scanner::Match;

constexpr int kMostDepth = 64;

json parse_or_null(std::string_view text) {
  if (nests_deeper_than(text, kMostDepth)) return nullptr;
  json value = json::parse(text, nullptr, false);
  return value.is_discarded() ? nullptr : value;
}

std::string as_json(std::string_view text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string name_in(const json& call) {
  const auto name = call.find("name");
  return name != call.end() && name->is_string() ? name->get<std::string>() : "";
}

const json* arguments_in(const json& call) {
  const auto found = call.contains("arguments") ? call.find("arguments") : call.find("parameters");
  return found == call.end() || found->is_null() ? nullptr : &*found;
}

}  // namespace

void CallParser::open(std::string_view marker) {
  const Syntax syntax = options_.format->syntax;
  state_ = syntax == Syntax::object || syntax == Syntax::list ? State::between : State::name;
  unclaimed_ = marker;
  token_.clear();
}

std::string CallParser::take_leftover() { return std::exchange(unclaimed_, {}); }

bool CallParser::read(Scanner& scanner, std::vector<CallDelta>& deltas) {
  deltas_ = &deltas;
  while (state_ != State::done && !is_satisfied()) {
    if (scanner.rest().empty() || !read_in_state(scanner)) return false;
  }
  return true;
}

bool CallParser::read_in_state(Scanner& scanner) {
  switch (state_) {
    case State::between:
      return read_between(scanner);
    case State::object:
      return read_object(scanner);
    case State::name:
      return read_name(scanner);
    case State::before_arguments:
      return read_before_arguments(scanner);
    case State::arguments:
    case State::object_tail:
      return read_json(scanner);
    case State::tags:
      return read_tags(scanner);
    case State::key:
      return read_key(scanner);
    case State::value:
      return read_value(scanner);
    case State::done:
      break;
  }
  return true;
}

bool CallParser::read_between(Scanner& scanner) {
  const Match closing = scanner.take_marker(trimmed(options_.format->close));
  if (closing == Match::perhaps) return false;
  if (closing == Match::yes) {
    if (!unclaimed_.empty()) unclaimed_ += trimmed(options_.format->close);
    return go(State::done);
  }
  // The text may end within the marker.
  if (unclaimed_.empty() && trimmed(options_.format->close).starts_with(scanner.rest())) {
    scanner.take(scanner.rest().size());
    return true;
  }
  const char next = scanner.rest().front();
  const bool has_objects = options_.format->syntax != Syntax::named;
  if (has_objects && next == '{') {
    json_ = {};
    guesses_ = 0;
    token_.clear();
    return go(State::object);
  }
  // Where no marker closes a call, a bracket may begin the next one's.
  const bool is_filler =
      std::string_view(" \t\r\n").find(next) != std::string_view::npos ||
      (has_objects && (next == ',' || next == ']' || (next == '[' && !unclaimed_.empty())));
  if (!is_filler) return go(State::done);
  scanner.take(1);
  if (!unclaimed_.empty()) unclaimed_ += next;
  return next == ']' && options_.format->close.empty() ? go(State::done) : true;
}

// Whether the object so far ends where its arguments begin, and has a name already.
bool CallParser::begins_arguments() {
  constexpr int kMostGuesses = 4;
  if (json_.depth() != 1 || json_.in_string() || ++guesses_ > kMostGuesses) return false;
  const json call = parse_or_null(token_ + "true}");
  const json* const arguments = arguments_in(call);
  if (name_in(call).empty() || arguments == nullptr || *arguments != true) return false;
  begin_call(name_in(call));
  return true;
}

bool CallParser::read_object(Scanner& scanner) {
  const char next = scanner.rest().front();
  if (next == '{' && begins_arguments()) return go(State::arguments);
  json_.add(next);
  token_ += next;
  unclaimed_ += scanner.take(1);
  return json_.depth() == 0 ? end_object() : true;
}

// For an object whose arguments came first, are a string, or are missing.
bool CallParser::end_object() {
  const json call = parse_or_null(token_);
  if (name_in(call).empty()) return go(State::done);
  begin_call(name_in(call));
  const json* const arguments = arguments_in(call);
  add_arguments(arguments == nullptr     ? "{}"
                : arguments->is_string() ? arguments->get<std::string>()
                                         : arguments->dump());
  return end_call(State::between);
}

bool CallParser::read_name(Scanner& scanner) {
  const CallFormat& format = *options_.format;
  const bool is_tagged = format.syntax == Syntax::tagged;
  const std::array ends{is_tagged ? kKeyOpen : trimmed(format.name_end), trimmed(format.close)};
  const auto [text, end] = scanner.take_until(ends);
  token_ += text;
  unclaimed_ += text;
  if (!end) return false;
  unclaimed_ += ends[*end];
  const std::string_view name = trimmed(token_);
  if (name.empty() || name.find_first_of(" \n{\"") != std::string_view::npos) return go(State::done);
  begin_call(name);
  token_.clear();
  if (*end == 0) return go(is_tagged ? State::key : State::before_arguments);
  add_arguments("{}");
  return end_call(State::done);
}

bool CallParser::read_before_arguments(Scanner& scanner) {
  if (!scanner.take_space().empty()) return true;
  json_ = {};
  if (scanner.rest().front() == '{') return go(State::arguments);
  add_arguments("{}");
  return end_call(State::between);
}

// The arguments are passed on as they were written, and what follows them in their object is dropped.
bool CallParser::read_json(Scanner& scanner) {
  const bool in_object = options_.format->syntax != Syntax::named;
  const int last_depth = state_ == State::arguments && in_object ? 1 : 0;
  const std::string_view text = scanner.rest();
  size_t count = 0;
  bool has_ended = false;
  while (count < text.size() && !has_ended) {
    // Models forget closing braces.
    if (!json_.in_string() && (text[count] == '<' || text[count] == '`')) {
      if (state_ == State::arguments) add_arguments(text.substr(0, count));
      scanner.take(count);
      return state_ == State::object_tail ? end_call(State::between) : go(State::between);
    }
    json_.add(text[count++]);
    has_ended = json_.depth() == last_depth;
  }
  scanner.take(count);
  if (state_ == State::arguments) add_arguments(text.substr(0, count));
  if (!has_ended) return false;
  return last_depth == 1 ? go(State::object_tail) : end_call(State::between);
}

bool CallParser::read_tags(Scanner& scanner) {
  const std::array markers{kKeyOpen, trimmed(options_.format->close)};
  const std::optional<size_t> found = scanner.take_until(markers).marker;
  if (!found) return false;
  if (*found == 0) return go(State::key);
  add_arguments("}");
  return end_call(State::done);
}

bool CallParser::read_key(Scanner& scanner) {
  const auto [text, end] = scanner.take_until(std::array{kValueOpen});
  token_ += text;
  if (!end) return false;
  const std::string key(trimmed(std::string_view(token_).substr(0, token_.find(kKeyClose))));
  token_.clear();
  const auto tool = options_.text_parameters->find(name_);
  value_kind_.reset();
  if (tool != options_.text_parameters->end() && tool->second.contains(key))
    value_kind_ = tool->second.at(key);
  add_arguments((keys_++ == 0 ? "{" : ", ") + as_json(key) +
                (value_kind_ == TextKind::always ? ": \"" : ": "));
  return go(State::value);
}

bool CallParser::read_value(Scanner& scanner) {
  const auto [text, end] = scanner.take_until(std::array{kValueClose});
  if (value_kind_ == TextKind::always) {
    const std::string piece = as_json(text);
    add_arguments(std::string_view(piece).substr(1, piece.size() - (end ? 1 : 2)));
  } else {
    token_ += text;
    const bool is_json =
        end && (trimmed(token_) == "null" || (!value_kind_ && !parse_or_null(token_).is_null()));
    if (end) add_arguments(is_json ? std::string(trimmed(token_)) : as_json(token_));
  }
  if (!end) return false;
  token_.clear();
  return go(State::tags);
}

void CallParser::begin_call(std::string_view name) {
  name_ = name;
  deltas_->push_back({count_++, name_});
  unclaimed_.clear();
  keys_ = 0;
}

void CallParser::add_arguments(std::string_view text) {
  if (text.empty()) return;
  if (deltas_->empty()) deltas_->push_back({count_ - 1});
  deltas_->back().arguments += text;
}

bool CallParser::end_call(State next) {
  ++ended_;
  return go(next);
}

}  // namespace ballast
