#include <xfuture/http/save.hpp>

#include <fcntl.h>

#include <cerrno>
#include <cstdio>

#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/file.hpp>
#include <xfuture/core/thread_pool.hpp>

#include "core/internal/descriptor.hpp"
#include "http/internal/access.hpp"
#include "http/src/message/random_name.hpp"

namespace xf::http {
namespace {

// A trip to the pool costs more than copying this much, so smaller pieces are gathered first.
constexpr std::size_t smallest_write = std::size_t{128} * 1024;

xfuture<std::uint64_t> write_out(body& content, xf::file target, const save_options& options) {
  std::uint64_t written = 0;
  xf::detail::byte_buffer gathered;
  for (bool more = true; more;) {
    detail::piece next = co_await content.read();
    more = next.has_value();
    if (more && next->size() > options.max_size - written - gathered.size()) {
      detail::access::too_large(content, options.max_size).raise();
    }
    const bool goes_as_it_is = more && gathered.empty() && next->size() >= smallest_write;
    if (more && !goes_as_it_is) gathered.append(next->view());
    if (more && !goes_as_it_is && gathered.size() < smallest_write) continue;
    const bytes data = goes_as_it_is ? std::move(*next) : gathered.take();
    if (!data.empty()) co_await target.write_at(written, data);
    written += data.size();
  }
  if (options.sync) co_await target.sync();
  co_await target.close();
  co_return written;
}

// Some file systems know neither way to refuse an existing name, and then it fails.
bool rename_if_free(const char* from, const char* to) noexcept {
  if (::renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return true;
  if (errno == EEXIST || ::link(from, to) != 0) return false;
  ::unlink(from);
  return true;
}

void give_name(const std::string& draft, const std::string& path, const std::string& parent,
               const save_options& options) {
  const bool named =
      options.replace ? std::rename(draft.c_str(), path.c_str()) == 0 : rename_if_free(draft.c_str(), path.c_str());
  if (const int cause = errno; !named) xf::error::from_errno("save " + path, cause).raise();
  if (!options.sync) return;
  // The file is whole and in place, so a folder that cannot be synced is no reason to fail.
  const xf::detail::descriptor opened(::open((parent + '.').c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened) ::fsync(opened.get());
}

}  // namespace

xfuture<std::uint64_t> save(body content, std::string path, save_options options) {
  if (path.empty() || path.ends_with('/') || path.find('\0') != std::string::npos) {
    throw exception(error_kind::argument, "save a body", "the path is empty, ends in a slash or holds a NUL");
  }
  if (content.size().value_or(0) > options.max_size) detail::access::too_large(content, options.max_size).raise();
  const std::string parent = path.substr(0, path.rfind('/') + 1);
  const std::string draft = parent + '.' + detail::random_name() + ".part";

  const xf::file_options fresh{.mode = file_mode::create, .permissions = options.permissions};
  const result<xf::file> opened = co_await settle(xf::file::open(draft, fresh));
  if (!opened) xf::error(opened.error().kind(), "save " + path, "", opened.error()).raise();

  std::optional<xf::error> failure;
  try {
    const std::uint64_t size = co_await write_out(content, *opened, options);
    co_await blocking([&] { give_name(draft, path, parent, options); });
    co_return size;
  } catch (...) {
    failure = xf::detail::current_error();
  }
  co_await shield(blocking([&] { ::unlink(draft.c_str()); }));
  failure->raise();
}

}  // namespace xf::http
