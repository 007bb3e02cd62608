#include "checkpoint/faults.h"

#include "base/log.h"

namespace ballast {

void Faults::record(std::string line) {
  if (seen_.insert(line).second) lines_.push_back(std::move(line));
}

std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 200;
  std::string result;
  for (const unsigned char byte : printable(text.substr(0, kLongest))) {
    // What is left of a corrupt file, or of a cut, need not be UTF-8.
    result += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  }
  return text.size() > kLongest ? result + "..." : result;
}

}  // namespace ballast
