#include "base/user_files.h"

#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/file.h"

namespace ballast {

void with_file(const std::string& path, const std::function<void(std::string_view)>& use) {
  constexpr uint64_t kMostBytes = 256 << 20;
  const File file(path);
  const std::string text = file.read_all(kMostBytes);
  refuse_utf16(text, file.name());
  try {
    use(text);
  } catch (const std::exception& error) {
    fail("{}: {:.300}", file.name(), error.what());
  }
}

void write_file(const std::string& path, std::string_view contents) {
  namespace fs = std::filesystem;
  // A device or a pipe must not be replaced.
  const bool in_place = fs::exists(path) && !fs::is_regular_file(path);
  const std::string target = in_place ? path : fs::weakly_canonical(path).string();
  const std::string partial = in_place ? path : fmt::format("{}.{}.partial", target, getpid());
  FILE* const file = std::fopen(partial.c_str(), "wbe");
  bool written = file != nullptr &&
                 std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
                 std::fflush(file) == 0 && (in_place || fsync(fileno(file)) == 0);
  if (file != nullptr) written &= std::fclose(file) == 0;
  if (written && (in_place || std::rename(partial.c_str(), target.c_str()) == 0)) return;
  const int reason = errno;
  if (!in_place) std::remove(partial.c_str());
  errno = reason;
  fail_with_errno("cannot write {:?}", path);
}

void flush_standard_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    fail_with_errno("cannot write to standard output");
}

}  // namespace ballast
