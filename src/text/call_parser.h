#pragma once

#include <map>
#include <string>
#include <vector>

#include "text/output_format.h"
#include "text/scanner.h"

namespace ballast {

// What is new of one tool call.
struct CallDelta {
  size_t index = 0;
  std::string name;  // only in its first delta
  std::string arguments;
};

// For each tool, the parameters that its schema makes strings. A tagged value does not say so itself.
enum class TextKind { always, unless_null };
using TextParameters = std::map<std::string, std::map<std::string, TextKind>, std::less<>>;

// Reads what follows a format's opening marker: one call, or a list of them.
class CallParser {
 public:
  struct Options {
    const CallFormat* format = nullptr;
    const TextParameters* text_parameters = nullptr;
    bool stops_after_one = false;
  };

  explicit CallParser(const Options& options) : options_(options) {}

  void open(std::string_view marker);
  // Returns false while it needs more text.
  bool read(Scanner& scanner, std::vector<CallDelta>& deltas);
  // Once read() has returned true, or the text has ended: whatever proved not to be a call.
  std::string take_leftover();

  bool are_whole() const { return count_ != 0 && (ended_ == count_ || state_ == State::object_tail); }
  bool is_satisfied() const { return options_.stops_after_one && ended_ != 0; }

 private:
  enum class State {
    between,
    object,
    name,
    before_arguments,
    arguments,
    object_tail,
    tags,
    key,
    value,
    done
  };

  // Each returns false if it needs more text.
  bool read_in_state(Scanner& scanner);
  bool read_between(Scanner& scanner);
  bool read_object(Scanner& scanner);
  bool read_name(Scanner& scanner);
  bool read_before_arguments(Scanner& scanner);
  bool read_json(Scanner& scanner);
  bool read_tags(Scanner& scanner);
  bool read_key(Scanner& scanner);
  bool read_value(Scanner& scanner);

  bool begins_arguments();
  void begin_call(std::string_view name);
  void add_arguments(std::string_view text);

  // These change the state and return true, for a reader to end with.
  bool end_object();
  bool end_call(State next);
  bool go(State state) {
    state_ = state;
    return true;
  }

  Options options_;
  std::vector<CallDelta>* deltas_ = nullptr;
  State state_ = State::done;
  std::string unclaimed_;  // read, and not yet part of a call
  std::string token_;      // the object, name, key or value so far
  JsonDepth json_;
  int guesses_ = 0;
  std::string name_;
  size_t keys_ = 0;
  std::optional<TextKind> value_kind_;
  size_t count_ = 0;
  size_t ended_ = 0;
};

}  // namespace ballast
