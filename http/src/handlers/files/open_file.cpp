#include "http/src/handlers/files/open_file.hpp"

#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <cerrno>

#include <xfuture/core/detail/byte_buffer.hpp>

namespace xf::http::detail {
namespace {

// Closing a deleted file frees its blocks, which takes long enough to matter from about here.
constexpr std::uint64_t slow_to_delete = std::uint64_t{1} << 20;
// The system reads ahead by at least this much, so what it caches has few smaller gaps.
constexpr std::uint64_t probe_stride = std::uint64_t{128} * 1024;

// Nothing before Linux 6.5, and later kernels tell only those who own the file or may write to it.
std::optional<bool> has_every_page([[maybe_unused]] int file, [[maybe_unused]] std::uint64_t offset,
                                   [[maybe_unused]] std::uint64_t count) noexcept {
#if defined(__x86_64__) || defined(__aarch64__)
  constexpr long cachestat_call = 451;  // older headers lack it and its types
  struct {
    std::uint64_t offset, length;
  } range{offset, count};
  struct {
    std::uint64_t cached, dirty, in_writeback, evicted, recently_evicted;
  } pages{};
  static const auto page_size = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  if (::syscall(cachestat_call, file, &range, &pages, 0) == 0) {
    return pages.cached > ((offset + count - 1) / page_size) - (offset / page_size);
  }
#endif
  return std::nullopt;
}

}  // namespace

storage storage_of(int file) noexcept {
  constexpr std::uint32_t zfs_magic = 0x2fc12fc1;
  struct statfs system = {};
  if (::fstatfs(file, &system) != 0) return storage::distant;
  switch (static_cast<std::uint32_t>(system.f_type)) {
    case TMPFS_MAGIC:
    case RAMFS_MAGIC: return storage::memory;
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC:
    case F2FS_SUPER_MAGIC:
    case SQUASHFS_MAGIC:
    case OVERLAYFS_SUPER_MAGIC:
    case zfs_magic: return storage::disk;
    default: return storage::distant;
  }
}

open_file::open_file(descriptor opened, storage kept_on) : handle_(std::move(opened)), storage_(kept_on) {
  struct stat status = {};
  if (::fstat(handle_.get(), &status) != 0) xf::error::from_errno("examine a file", errno).raise();
  mode_ = status.st_mode;
  size_ = static_cast<std::uint64_t>(status.st_size);
  modified_ = status.st_mtim;
  changed_ = status.st_ctim;
  inode_ = {status.st_dev, status.st_ino};
}

bool open_file::has_changed() const noexcept {
  struct stat status = {};
  return ::fstat(handle_.get(), &status) != 0 || static_cast<std::uint64_t>(status.st_size) != size_ ||
         status.st_ctim.tv_sec != changed_.tv_sec || status.st_ctim.tv_nsec != changed_.tv_nsec;
}

open_file::~open_file() {
  if (xf::detail::this_thread.loop == nullptr) return;
  struct stat status = {};
  const bool may_wait = storage_ == storage::distant ||
                        (size_ >= slow_to_delete && ::fstat(handle_.get(), &status) == 0 && status.st_nlink == 0);
  if (!may_wait) return;
  try {
    const auto closing = blocking([closed_with_the_work = std::move(handle_)] {});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the unwinding has closed it
  }
}

ssize_t open_file::read_into(void* place, std::size_t count, std::uint64_t offset, int flags) const noexcept {
  const iovec into{place, count};
  const auto at = static_cast<off_t>(offset);
  for (;;) {
    const ssize_t got =
        flags == 0 ? ::pread(handle_.get(), place, count, at) : ::preadv2(handle_.get(), &into, 1, at, flags);
    if (got >= 0 || errno != EINTR) return got;
  }
}

std::optional<bytes> open_file::read(std::uint64_t offset, std::size_t count, disk_wait wait) const {
  const bool only_cached = wait == disk_wait::refused && storage_ != storage::memory;
  if (only_cached && storage_ == storage::distant) return std::nullopt;
  xf::detail::byte_buffer contents;
  const ssize_t got = read_into(contents.prepare(count), count, offset, only_cached ? RWF_NOWAIT : 0);
  if (got > 0) {
    contents.commit(static_cast<std::size_t>(got));
    return contents.take();
  }
  // Some kernels and file systems refuse the flag, and some give zero for a miss. A read that may wait finds out.
  if (only_cached) return std::nullopt;
  if (got < 0) xf::error::from_errno("read a file", errno).raise();
  throw exception(error_kind::io, "read a file", "it became shorter while it was being read");
}

bool open_file::is_cached(std::uint64_t offset, std::size_t count) const noexcept {
  if (storage_ != storage::disk) return storage_ == storage::memory;
  const auto has_byte = [this](std::uint64_t at) {
    char byte = 0;
    return read_into(&byte, 1, at, RWF_NOWAIT) == 1;
  };
  // A page counts as cached while it is still being read, and the last one is the last to come.
  if (const std::optional<bool> counted = has_every_page(handle_.get(), offset, count)) {
    return *counted && has_byte(offset + count - 1);
  }
  for (std::uint64_t at = offset; at < offset + count; at += probe_stride) {
    if (!has_byte(at)) return false;
  }
  return has_byte(offset + count - 1);
}

}  // namespace xf::http::detail
