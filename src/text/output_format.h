#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace ballast {

inline constexpr std::string_view kThinkOpen = "<think>";
inline constexpr std::string_view kThinkClose = "</think>";
inline constexpr std::string_view kKeyOpen = "<arg_key>";
inline constexpr std::string_view kKeyClose = "</arg_key>";
inline constexpr std::string_view kValueOpen = "<arg_value>";
inline constexpr std::string_view kValueClose = "</arg_value>";

// How a family of models writes tool calls. Space around the markers is as the models write it, and is
// optional when they are read.
struct CallFormat {
  enum class Syntax {
    object,  // open {"name": NAME, "arguments": ARGUMENTS} close
    list,    // open [object, object]
    named,   // open NAME name_end ARGUMENTS close
    tagged,  // open NAME, then each key and value between tags, close
  };

  std::vector<std::string_view> names;       // for --tool-call-parser: ours, then other servers'
  std::vector<std::string_view> signatures;  // a chat template that has them all uses this format
  Syntax syntax = Syntax::object;
  std::string_view open;
  std::string_view other_open;  // that the models also write
  std::string_view name_end;
  std::string_view close;
  std::string_view first;                  // before a reply's first call
  std::string_view last;                   // after its last
  std::vector<std::string_view> wrappers;  // around the content
  std::string_view id_prefix = "call_";
};

// The first that fits a template is its format.
std::span<const CallFormat> call_formats();
const CallFormat* find_call_format(std::string_view name);

// How one model's replies are to be taken apart.
struct OutputFormat {
  const CallFormat* calls = nullptr;
  bool reasons = false;

  static OutputFormat of_template(std::string_view source);
  // A grammar can force a call only in JSON.
  const CallFormat& forced_calls() const;
  // Every text that has a meaning here.
  std::vector<std::string_view> markers() const;
};

}  // namespace ballast
