#include "base/file.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <vector>

#include "base/error.h"
#include "base/log.h"

namespace ballast {

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
File::File(const std::filesystem::path& path)
    : name_(printable(path.string())),
      descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), name_ + ": cannot be opened") {
  if (fstat(descriptor_.get(), &status_) != 0) fail_with_errno("{}: cannot be read", name_);
  if (!S_ISREG(status_.st_mode)) fail("{}: is not a regular file", name_);

  constexpr std::string_view kPointer = "version https://git-lfs";
  if (size() >= kPointer.size() && read_text(0, kPointer.size()) == kPointer) {
    fail("{}: is a Git LFS pointer; run `git lfs pull` to get the file itself", name_);
  }
}

void File::read(uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("{}: cannot be read", name_);
    if (count == 0) fail("{}: has changed since it was opened, and now ends before byte {}", name_, offset);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void File::read_runs(uint64_t offset, uint64_t stride, size_t run_bytes, std::span<std::byte> bytes) const {
  if (stride == run_bytes) return read(offset, bytes);

  // Copying a short gap and dropping it is quicker than another system call.
  std::array<std::byte, 8 << 10> gap;
  const size_t runs_at_once = stride - run_bytes <= gap.size() ? IOV_MAX / 2 : 1;
  std::vector<iovec> pieces;
  while (!bytes.empty()) {
    const size_t runs = std::min(runs_at_once, bytes.size() / run_bytes);
    pieces.clear();
    for (size_t run = 0; run < runs; ++run) {
      if (run != 0) pieces.push_back({gap.data(), stride - run_bytes});
      pieces.push_back({&bytes[run * run_bytes], run_bytes});
    }
    const ssize_t count =
        preadv(descriptor_.get(), pieces.data(), static_cast<int>(pieces.size()), static_cast<off_t>(offset));
    const bool complete = count == static_cast<ssize_t>((runs - 1) * stride + run_bytes);
    if (!complete) read(offset, bytes.first(run_bytes));  // gets further, or says why not
    offset += (complete ? runs : 1) * stride;
    bytes = bytes.subspan((complete ? runs : 1) * run_bytes);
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
  if (fstat(descriptor_.get(), &now) != 0) fail_with_errno("{}: cannot be read", name_);
  if (now.st_nlink == 0 && status_.st_nlink != 0) fail("{}: has been deleted or replaced", name_);
  if (now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec) {
    fail("{}: has changed since it was opened", name_);
  }
}

void refuse_utf16(std::string_view text, std::string_view name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    fail("{}: is UTF-16 text; save it as UTF-8", name);
}

}  // namespace ballast
