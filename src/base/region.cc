#include "base/region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/host.h"
#include "base/numbers.h"

namespace ballast {
namespace {

std::shared_ptr<void> map(size_t bytes, int flags, int descriptor, size_t offset = 0) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, descriptor, static_cast<off_t>(offset));
  if (address == MAP_FAILED) fail_with_errno("cannot reserve {} of memory", format_bytes(bytes));
  return {address, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

Region::Region(size_t bytes, Pages pages)
    : mapping_(map(bytes + kHugePage, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1)), size_(bytes) {
  const auto address = reinterpret_cast<uintptr_t>(mapping_.get());
  start_ = static_cast<std::byte*>(mapping_.get()) + (round_up(address, kHugePage) - address);
  madvise(start_, bytes, pages == Pages::huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

Region Region::shared(int descriptor, size_t bytes, size_t offset) {
  // Unlike ftruncate, this cannot shrink what another process has grown.
  if (fallocate(descriptor, 0, static_cast<off_t>(offset + bytes - 1), 1) != 0)
    fail_with_errno("cannot reserve {} of shared memory", format_bytes(bytes));
  Region region;
  region.mapping_ = map(bytes, MAP_SHARED, descriptor, offset);
  region.start_ = static_cast<std::byte*>(region.mapping_.get());
  region.size_ = bytes;
  if (bytes >= kHugePage) madvise(region.start_, bytes, MADV_HUGEPAGE);
  return region;
}

void Region::release(size_t offset, size_t bytes) const {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t begin = round_up(offset, page);
  const size_t end = (offset + bytes) / page * page;
  if (begin < end) madvise(start_ + begin, end - begin, MADV_DONTNEED);
}

}  // namespace ballast
