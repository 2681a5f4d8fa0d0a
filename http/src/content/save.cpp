#include <xfuture/http/save.hpp>

#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/thread_pool.hpp>

#include "core/internal/loop_core.hpp"
#include "http/internal/access.hpp"
#include "http/internal/offloaded_work.hpp"
#include "http/src/content/draft_file.hpp"

namespace xf::http {
namespace {

// A trip to the pool costs more than copying this much, so smaller pieces are gathered first.
constexpr std::size_t smallest_write = std::size_t{128} * 1024;

xfuture<std::uint64_t> write_out(body& content, const detail::draft_file& target, const save_options& options,
                                 detail::offloaded_work& shown) {
  const std::uint64_t max_size = options.max_size;
  const std::optional<std::uint64_t> total = content.size();
  if (options.on_progress) options.on_progress({0, total});
  std::uint64_t written = 0;
  xf::detail::byte_buffer gathered;
  for (bool more = true; more;) {
    shown.set_reading(true);
    detail::piece next = co_await content.read();
    shown.set_reading(false);
    more = next.has_value();
    if (more && next->size() > max_size - written - gathered.size()) {
      detail::access::too_large(content, max_size).raise();
    }
    if (more && options.on_progress) options.on_progress({written + gathered.size() + next->size(), total});
    const bool goes_as_it_is = more && gathered.empty() && next->size() >= smallest_write;
    if (more && !goes_as_it_is) gathered.append(next->view());
    if (more && !goes_as_it_is && gathered.size() < smallest_write) continue;
    const bytes data = goes_as_it_is ? std::move(*next) : gathered.take();
    if (!data.empty()) co_await blocking([&] { target.append(data.view()); });
    written += data.size();
  }
  co_return written;
}

}  // namespace

xfuture<std::uint64_t> save(body content, std::string path, save_options options) {
  if (path.empty() || path.ends_with('/') || path.find('\0') != std::string::npos) {
    throw exception(error_kind::argument, "save a body", "the path is empty, ends in a slash or holds a NUL");
  }
  if (!has_loop()) xf::detail::loop_core::missing("http::save").raise();
  if (content.size().value_or(0) > options.max_size) detail::access::too_large(content, options.max_size).raise();

  detail::draft_file draft(std::move(path), options);
  detail::offloaded_work shown;
  std::optional<xf::error> failure;
  try {
    co_await blocking([&] { draft.open(); });
    const std::uint64_t size = co_await write_out(content, draft, options, shown);
    co_await blocking([&] { draft.publish(); });
    co_return size;
  } catch (...) {
    failure = xf::detail::current_error();
  }
  co_await shield(blocking([&] { draft.discard(); }));
  failure->raise();
}

}  // namespace xf::http
