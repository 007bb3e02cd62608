#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "server/api_error.h"

namespace ballast {

// An amount that open requests share. Any thread may take from it.
class Quota {
 public:
  using Share = std::shared_ptr<void>;

  Quota(size_t limit, std::string what) : limit_(limit), what_(std::move(what)) {}

  // It is given back with the last copy of the result. Throws a 429, unless nobody else has any.
  Share take(size_t amount) {
    const size_t before = used_->fetch_add(amount);
    Share share(nullptr, [used = used_, amount](void*) { *used -= amount; });
    if (before != 0 && before + amount > limit_)
      throw ApiError(429, fmt::format("the server is at its limit of {} {}", limit_, what_), "",
                     "server_overloaded");
    return share;
  }

 private:
  size_t limit_;
  std::string what_;
  std::shared_ptr<std::atomic<size_t>> used_ = std::make_shared<std::atomic<size_t>>(0);
};

}  // namespace ballast
