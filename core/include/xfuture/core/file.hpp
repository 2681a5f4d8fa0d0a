#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/future.hpp>

// Every operation here runs through `xf::blocking`, so it never blocks a loop, and fails with `state` on a thread that
// has none. An error names the operation, the path and the cause. One that ends `cancelled` has changed nothing:
// a cancellation stops a read between pieces, and anything else only before it has begun.
namespace xf {
namespace detail {
struct open_file;
void retain(open_file& file) noexcept;
void release(open_file& file) noexcept;
}  // namespace detail

enum class file_mode : std::uint8_t {
  read,     ///< only reads; the file must exist
  update,   ///< reads and writes; makes the file if it is missing, and otherwise keeps its contents
  replace,  ///< reads and writes; makes the file if it is missing, and otherwise empties it
  create,   ///< reads and writes; the file must not exist
};

struct file_options {
  file_mode mode = file_mode::read;
  unsigned permissions = 0666;  ///< of a new file, less the umask
};

/// An open file, with no position of its own. A copyable handle for any loop. When the last handle has gone and the
/// last operation has ended, the file closes. Operations take effect in the order of their calls: up to 16 reads
/// run at once, and any other operation runs alone.
class file {
 public:
  /// Fails with `argument` for a directory or a pipe.
  static xfuture<file> open(std::string path, const file_options& options = {});

  // Never moved from, so that no handle is ever empty.
  file(const file&) noexcept = default;
  file& operator=(const file&) noexcept = default;
  ~file() = default;

  /// Valid while this handle is.
  const std::string& path() const noexcept;

  /// Resolves with `count` bytes, or with fewer where the file ends. Fails with `range` if `count` is over 1 GiB.
  xfuture<bytes> read_at(std::uint64_t offset, std::size_t count) const;
  /// Writes all of `data`. If it fails, a part may have been written.
  xfuture<void> write_at(std::uint64_t offset, bytes data) const;

  xfuture<std::uint64_t> size() const;
  /// Resolves once what was written has reached the storage.
  xfuture<void> sync() const;
  /// Later operations fail with `closed`, except a further `close`, which does nothing.
  xfuture<void> close() const;

 private:
  explicit file(detail::counted<detail::open_file> core) noexcept : core_(std::move(core)) {}

  detail::counted<detail::open_file> core_;
};

struct read_file_options {
  std::size_t max_size = std::size_t{64} << 20;  ///< at most 1 GiB
};

/// The whole of a file. Fails with `range` if that is more than the limit.
xfuture<bytes> read_file(std::string path, const read_file_options& options = {});

struct write_file_options {
  unsigned permissions = 0666;  ///< of a new file, less the umask
  bool sync = false;            ///< whether to wait until the contents have reached the storage
};

/// Makes or empties a file, and writes `data` to it. It is not atomic: if it fails, a part may have been written.
xfuture<void> write_file(std::string path, bytes data, const write_file_options& options = {});

}  // namespace xf
