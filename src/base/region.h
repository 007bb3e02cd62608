#pragma once

#include <cstddef>
#include <memory>

namespace ballast {

// Zeroed memory at a fixed address, which becomes resident only where it is touched.
class Region {
 public:
  enum class Pages { small, huge };

  Region() = default;
  explicit Region(size_t bytes, Pages pages = Pages::small);

  static constexpr size_t kHugePage = size_t{2} << 20;

  // Part of a file that other processes map too. The file grows if it must.
  static Region shared(int descriptor, size_t bytes, size_t offset = 0);

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(start_);
  }
  size_t size() const { return size_; }

  // Gives the whole pages within a range back to the system. They read as zero afterwards.
  void release(size_t offset, size_t bytes) const;

 private:
  std::shared_ptr<void> mapping_;
  std::byte* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace ballast
