#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.h"
#include "text/output_parser.h"

namespace ballast {

// What a reply is held to. The schemas stay in the request's text, whose order of keys matters.
struct Constraint {
  enum class Kind { any_object, schema, regex, choice, calls, text_then_calls };

  Kind kind = Kind::any_object;
  std::vector<std::string> path;  // of keys, to the schema, pattern or list
  OutputParser::Reasoning reasoning = OutputParser::Reasoning::none;

  // Calls that may stand in for that, or with Kind::calls must.
  const CallFormat* calls = nullptr;
  std::string only_tool;
  bool only_one_call = false;
};

// Follows one reply through its grammar. One thread at a time may use it, and the work is done off the GIL.
class Grammar {
 public:
  virtual ~Grammar() = default;

  virtual std::unique_ptr<Grammar> clone() const = 0;
  // Takes the last token, if there is one, and returns a bit for each token that may come next. Throws Error.
  virtual std::vector<uint32_t> next_mask(std::optional<Token> last) = 0;
};

}  // namespace ballast
