#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/thread_pool.hpp>

#include "core/internal/descriptor.hpp"
#include "http/internal/offloaded_work.hpp"

namespace xf::http::detail {

using xf::detail::descriptor;

/// What a file system may make a thread wait for.
enum class storage : std::uint8_t {
  memory,   ///< nothing
  disk,     ///< only what is not in the system's cache
  distant,  ///< anything, as over a network, or in one that is not known
};

/// May block.
storage storage_of(int file) noexcept;

/// Whether a call may wait for a disk, which on a loop it may not.
enum class disk_wait : bool { refused, allowed };

/// Calls `function` on the blocking pool, or at once on a thread that has no loop. Cancelling does not reach it, and
/// a half-close does not cancel what waits for it.
template <class F>
xfuture<std::invoke_result_t<F&>> wait_for_disk(F function) {
  if (xf::detail::this_thread.loop == nullptr) co_return function();
  const offloaded_work shown;
  co_return co_await shield(blocking(std::move(function)));
}

/// A file or a folder that is open for reading, and how it was then. Any number of threads may use it.
class open_file {
 public:
  /// Throws if the system cannot describe it.
  open_file(descriptor opened, storage kept_on);
  open_file(const open_file&) = delete;
  open_file& operator=(const open_file&) = delete;
  ~open_file();

  const descriptor& handle() const noexcept { return handle_; }
  bool is_regular() const noexcept { return S_ISREG(mode_); }
  bool is_folder() const noexcept { return S_ISDIR(mode_); }
  std::uint64_t size() const noexcept { return size_; }
  const timespec& modified() const noexcept { return modified_; }
  /// The ctime, which every change moves and no program can set.
  const timespec& changed() const noexcept { return changed_; }
  /// The numbers of its device and its inode.
  const std::array<std::uint64_t, 2>& inode() const noexcept { return inode_; }
  /// Whether it has changed since it was opened. May block.
  bool has_changed() const noexcept;

  /// From 1 to `count` bytes, or nothing if that would need a wait that is refused. Throws if the file ends at
  /// `offset`.
  std::optional<bytes> read(std::uint64_t offset, std::size_t count, disk_wait wait) const;
  /// Whether these bytes can be had without a wait. Never waits.
  bool is_cached(std::uint64_t offset, std::size_t count) const noexcept;

 private:
  ssize_t read_into(void* place, std::size_t count, std::uint64_t offset, int flags) const noexcept;

  descriptor handle_;
  storage storage_;
  mode_t mode_ = 0;
  std::uint64_t size_ = 0;
  timespec modified_{};
  timespec changed_{};
  std::array<std::uint64_t, 2> inode_{};
};

/// For `open`. Without O_NONBLOCK, a pipe with no writer would hold the thread for ever.
inline constexpr int reading_flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

}  // namespace xf::http::detail
