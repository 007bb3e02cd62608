#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace ballast {

// A fault whose message is written for the user: one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// For a system call that has just failed: appends the reason in errno.
template <class... Args>
[[noreturn]] void fail_with_errno(fmt::format_string<Args...> format, Args&&... args) {
  const std::string reason = std::generic_category().message(errno);
  fail("{}: {}", fmt::format(format, std::forward<Args>(args)...), reason);
}

}  // namespace ballast
