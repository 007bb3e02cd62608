#include "checkpoint/faults.h"

#include "base/log.h"

namespace ballast {

void Faults::record(std::string line) {
  if (seen_.insert(line).second) lines_.push_back(std::move(line));
}

std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 200;
  return printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

}  // namespace ballast
