#include "http/src/handlers/files/folder.hpp"

#include <linux/openat2.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include <xfuture/core/detail/pool_allocator.hpp>

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

constexpr int folder_flags = O_PATH | O_DIRECTORY | O_CLOEXEC;

constexpr std::uint64_t direct_way = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV;

using path_buffer = std::array<char, PATH_MAX>;

// Fails if the kernel would have to ask a file system, and wherever there is no such call.
descriptor open_from_cache(int start, const char* path, int flags, std::uint64_t rules) noexcept {
  const open_how how{.flags = static_cast<std::uint64_t>(flags), .resolve = rules | RESOLVE_CACHED};
  return descriptor(static_cast<int>(::syscall(SYS_openat2, start, path, &how, sizeof(how))));
}

}  // namespace

folder folder::checked(std::string_view path, link_reach links) {
  if (path.empty() || path.find('\0') != std::string_view::npos) {
    throw exception(error_kind::argument, "serve a folder", "its path is empty or holds a NUL");
  }
  folder made{std::string(path), links};
  const descriptor opened(::open(made.path.c_str(), folder_flags));
  if (const int cause = errno; !opened) xf::error::from_errno(made.path, cause).raise();
  made.kept_on = storage_of(opened.get());
  if (path_buffer here; !path.starts_with('/') && ::getcwd(here.data(), here.size()) != nullptr) {
    made.path = here.data() + ('/' + made.path);
  }
  made.is_reached_directly = static_cast<bool>(open_from_cache(AT_FDCWD, made.path.c_str(), folder_flags, direct_way));
  return made;
}

shared_file folder_visit::open(const std::string& relative) {
  if (needs_wait_) return nullptr;
  descriptor opened = wait_ == disk_wait::refused ? open_cached(relative) : open_waiting(relative);
  if (!opened) return nullptr;
  const storage kept_on = wait_ == disk_wait::refused ? root_.kept_on : storage_of(opened.get());
  auto found =
      std::allocate_shared<const open_file>(xf::detail::pool_allocator<open_file>(), std::move(opened), kept_on);
  return found->is_regular() || found->is_folder() ? std::move(found) : nullptr;
}

// Whatever is not plainly there or plainly missing is left to `open_waiting`, as is another file system.
descriptor folder_visit::open_cached(const std::string& relative) {
  // With no link and no ".." on the way, a path cannot leave the root, which then need not be opened.
  if (path_buffer whole; root_.is_reached_directly && root_.path.size() + relative.size() + 2 <= whole.size()) {
    char* const slash = std::ranges::copy(root_.path, whole.data()).out;
    *slash = '/';
    *std::ranges::copy(relative, slash + 1).out = '\0';
    descriptor opened = open_from_cache(AT_FDCWD, whole.data(), reading_flags, direct_way);
    if (opened || errno == ENOENT || errno == ENOTDIR) return opened;
  }
  if (!opened_root_) opened_root_ = open_from_cache(AT_FDCWD, root_.path.c_str(), folder_flags, 0);
  if (opened_root_) {
    const std::uint64_t rules = RESOLVE_NO_XDEV | (root_.links == link_reach::beneath ? RESOLVE_BENEATH : 0);
    descriptor opened = open_from_cache(opened_root_.get(), relative.c_str(), reading_flags, rules);
    if (opened || errno == ENOENT || errno == ENOTDIR) return opened;
  }
  needs_wait_ = true;
  return {};
}

// Finds where the links lead, and then goes there through none, so that one which appears meanwhile leads nowhere.
descriptor folder_visit::open_waiting(const std::string& relative) {
  const std::string whole = root_.path + '/' + relative;
  if (root_.links == link_reach::anywhere) {
    descriptor opened(::open(whole.c_str(), reading_flags));
    return opened ? std::move(opened) : missing(errno);
  }

  path_buffer real_root;
  path_buffer real_target;
  if (::realpath(root_.path.c_str(), real_root.data()) == nullptr) return missing(errno);
  if (::realpath((real_root.data() + ('/' + relative)).c_str(), real_target.data()) == nullptr) return missing(errno);
  const std::string_view prefix = real_root[1] == '\0' ? "" : real_root.data();
  std::string_view rest = real_target.data();
  if (!rest.starts_with(prefix)) return {};
  rest.remove_prefix(prefix.size());
  if (!take_until(rest, '/').empty()) return {};

  descriptor reached(::open(real_root.data(), folder_flags));
  if (!reached) return missing(errno);
  do {
    const std::string name(rest.empty() ? "." : take_until(rest, '/'));
    const int next = ::openat(reached.get(), name.c_str(), (rest.empty() ? reading_flags : folder_flags) | O_NOFOLLOW);
    if (next < 0) return missing(errno);
    reached = descriptor(next);
  } while (!rest.empty());
  return reached;
}

descriptor folder_visit::missing(int cause) {
  switch (cause) {
    case EACCES:
    case EPERM: was_denied_ = true; return {};
    case ENOENT:
    case ENOTDIR:
    case ENAMETOOLONG:
    case ELOOP:
    case ENXIO:  // a socket
    case ENODEV:
    case EINVAL:  // a name that the file system cannot hold
    case EILSEQ: return {};
    default: xf::error::from_errno("open a file in " + root_.path, cause).raise();
  }
}

}  // namespace xf::http::detail
