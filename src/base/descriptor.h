#pragma once

#include <unistd.h>

#include <string_view>
#include <utility>

#include "base/error.h"

namespace ballast {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes what a system call has just returned, and throws `failure` with the reason if that is an error.
  Descriptor(int opened, std::string_view failure) : number_(opened) {
    if (opened < 0) fail_with_errno("{}", failure);
  }
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_ = -1;
};

}  // namespace ballast
