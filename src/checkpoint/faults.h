#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace ballast {

// What is wrong with a checkpoint, one line a fault, in the order found and without repeats.
class Faults {
 public:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    record(fmt::format(format, std::forward<Args>(args)...));
  }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  void record(std::string line);

  std::vector<std::string> lines_;
  std::unordered_set<std::string> seen_;
};

// Text from a file, made short and inert enough for a message.
std::string excerpt(std::string_view text);

}  // namespace ballast
