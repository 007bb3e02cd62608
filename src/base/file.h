#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "base/descriptor.h"

namespace ballast {

// A regular file, kept open so that renaming it does no harm. It is read rather than mapped:
// mapped pages would count as resident memory, and a file that shrank would raise SIGBUS.
class File {
 public:
  explicit File(const std::filesystem::path& path);

  const std::string& name() const { return name_; }  // its path, fit for a message
  uint64_t size() const { return status_.st_size; }

  void read(uint64_t offset, std::span<std::byte> bytes) const;
  // Fills `bytes` with runs of `run_bytes` that start `stride` apart.
  void read_runs(uint64_t offset, uint64_t stride, size_t run_bytes, std::span<std::byte> bytes) const;
  std::string read_text(uint64_t offset, size_t bytes) const;
  std::string read_all(uint64_t most_bytes) const;

  // Throws if the file was written to or deleted since it was opened. Called after reading, it vouches for
  // the bytes.
  void check_unchanged() const;

 private:
  std::string name_;
  Descriptor descriptor_;
  struct stat status_{};
};

// Throws Error for text as some Windows programs save it, of which parsers make baffling messages.
void refuse_utf16(std::string_view text, std::string_view name);

}  // namespace ballast
