#include "core/src/sync/native_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <limits>

#include <xfuture/core/detail/byte_buffer.hpp>

namespace xf::detail {
namespace {

constexpr std::size_t largest_read = std::size_t{1} << 30;
constexpr std::size_t largest_piece = std::size_t{4} << 20;  // between two looks at the token
constexpr std::size_t small_read = std::size_t{64} << 10;    // not worth asking for the file's size first

int flags_for(file_mode mode) noexcept {
  switch (mode) {
    case file_mode::update: return O_RDWR | O_CREAT;
    case file_mode::replace: return O_RDWR | O_CREAT | O_TRUNC;
    case file_mode::create: return O_RDWR | O_CREAT | O_EXCL;
    default: return O_RDONLY;
  }
}

}  // namespace

template <class Call>
auto native_file::checked(std::string_view verb, Call call) const {
  for (;;) {
    const auto outcome = call();
    if (outcome >= 0) return outcome;
    if (const int cause = errno; cause != EINTR) throw exception(error::from_errno(operation(verb), cause));
  }
}

native_file::native_file(std::string path, const file_options& options)
    : path_(std::move(path)), writable_(options.mode != file_mode::read) {
  if (const std::size_t nul = path_.find('\0'); nul != std::string::npos) {
    path_.resize(nul);
    refuse(error_kind::argument, "open", "the path goes on after a NUL byte");
  }
  // Without O_NONBLOCK, a pipe with no writer would hold the thread for ever.
  const int flags = flags_for(options.mode) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  descriptor_ = descriptor(checked("open", [&] {
    const int opened = ::open(path_.c_str(), flags, options.permissions);
    if (opened < 0 && errno == EISDIR) refuse(error_kind::argument, "open", "it is a directory");
    return opened;
  }));
  struct stat status = {};
  checked("open", [&] { return ::fstat(descriptor_.get(), &status); });
  if (S_ISDIR(status.st_mode)) refuse(error_kind::argument, "open", "it is a directory");
  if (S_ISFIFO(status.st_mode)) refuse(error_kind::argument, "open", "it is a pipe, which has no offsets");
}

bytes native_file::read_at(std::uint64_t offset, std::size_t count, const token& stop) const {
  if (count > largest_read) refuse(error_kind::range, "read", "the count is over 1 GiB");
  check_reach("read", offset, count);
  return read_up_to(offset, count, stop);
}

bytes native_file::read_all(std::size_t limit, const token& stop) const {
  if (limit > largest_read) refuse(error_kind::range, "read", "the limit is over 1 GiB");
  if (size() <= limit) {
    bytes contents = read_up_to(0, limit + 1, stop);
    if (contents.size() <= limit) return contents;
  }
  refuse(error_kind::range, "read", "the file is over the limit of " + std::to_string(limit) + " bytes");
}

// The file's size is only a guess at the memory that is needed: it may change, and those in /proc claim to be empty.
bytes native_file::read_up_to(std::uint64_t offset, std::size_t count, const token& stop) const {
  const int source = number("read");
  std::size_t expected = count;
  if (count > small_read) expected = std::min<std::uint64_t>(count, std::max(size(), offset) - offset + 1);
  byte_buffer contents;
  contents.prepare(expected);
  while (contents.size() < count) {
    if (stop.requested()) error::cancelled().raise();
    const std::size_t held = contents.size();
    const std::size_t piece = std::min({held < expected ? expected - held : small_read, count - held, largest_piece});
    char* const into = contents.prepare(piece);
    const ssize_t got =
        checked("read", [&] { return ::pread(source, into, piece, static_cast<off_t>(offset + held)); });
    if (got == 0) break;
    contents.commit(static_cast<std::size_t>(got));
  }
  return contents.empty() ? bytes() : contents.take();
}

void native_file::write_at(std::uint64_t offset, std::string_view data) const {
  const int target = number("write");
  if (!writable_) refuse(error_kind::state, "write", "the file was opened only for reading");
  check_reach("write", offset, data.size());
  while (!data.empty()) {
    const ssize_t put =
        checked("write", [&] { return ::pwrite(target, data.data(), data.size(), static_cast<off_t>(offset)); });
    if (put == 0) refuse(error_kind::io, "write", "the device takes no more bytes");
    data.remove_prefix(static_cast<std::size_t>(put));
    offset += static_cast<std::uint64_t>(put);
  }
}

std::uint64_t native_file::size() const {
  constexpr std::string_view verb = "find the size of";
  struct stat status = {};
  checked(verb, [&] { return ::fstat(number(verb), &status); });
  return static_cast<std::uint64_t>(status.st_size);
}

void native_file::sync() const {
  checked("sync", [&] { return ::fsync(number("sync")); });
}

// The descriptor is gone even if the call is interrupted, so the second try has nothing to do.
void native_file::close() {
  checked("close", [&] { return descriptor_ ? ::close(descriptor_.release()) : 0; });
}

void native_file::check_reach(std::string_view verb, std::uint64_t offset, std::size_t count) const {
  constexpr auto furthest = static_cast<std::uint64_t>(std::numeric_limits<off_t>::max());
  if (offset > furthest - count) {
    refuse(error_kind::range, verb, "the offset " + std::to_string(offset) + " is past what a file can hold");
  }
}

int native_file::number(std::string_view verb) const {
  if (!descriptor_) refuse(error_kind::closed, verb, "the file has been closed");
  return descriptor_.get();
}

void native_file::refuse(error_kind kind, std::string_view verb, std::string_view why) const {
  throw exception(kind, operation(verb), why);
}

std::string native_file::operation(std::string_view verb) const { return std::string(verb) + " " + path_; }

}  // namespace xf::detail
