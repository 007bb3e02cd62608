#include "checkpoint/file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"

namespace ballast {

File::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
File::File(const std::filesystem::path& path)
    : name_(printable(path.string())), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_.number < 0 || fstat(descriptor_.number, &status_) != 0) {
    fail_with_errno("{}: cannot be opened", name_);
  }
  if (!S_ISREG(status_.st_mode)) fail("{}: is not a regular file", name_);

  constexpr std::string_view kPointer = "version https://git-lfs";
  if (size() >= kPointer.size() && read_text(0, kPointer.size()) == kPointer) {
    fail("{}: is a Git LFS pointer; run `git lfs pull` to get the file itself", name_);
  }
}

void File::read(uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_.number, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("{}: cannot be read", name_);
    if (count == 0) fail("{}: has changed since it was opened, and now ends before byte {}", name_, offset);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

std::string File::read_text(uint64_t offset, size_t bytes) const {
  std::string text(bytes, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

std::string File::read_all(uint64_t most_bytes) const {
  if (size() > most_bytes) fail("{}: has {} bytes, over the limit of {}", name_, size(), most_bytes);
  return read_text(0, size());
}

void File::check_unchanged() const {
  struct stat now{};
  if (fstat(descriptor_.number, &now) != 0) fail_with_errno("{}: cannot be read", name_);
  if (now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec) {
    fail("{}: has changed since it was opened", name_);
  }
}

}  // namespace ballast
