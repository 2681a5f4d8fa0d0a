#include <xfuture/core/file.hpp>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/thread_pool.hpp>

#include "core/src/sync/native_file.hpp"

namespace xf {
namespace {

using detail::counted;
using detail::native_file;
using detail::open_file;

// An operation takes one of a file's places to run beside others, and all of them to run alone.
constexpr std::size_t beside_others = 1;
constexpr std::size_t alone = 16;

}  // namespace

struct detail::open_file {
  open_file(std::string path, const file_options& options) : native(std::move(path), options) {}

  use_count handles;
  semaphore turns{alone};
  native_file native;
};

void detail::retain(open_file& file) noexcept { file.handles.add(); }

void detail::release(open_file& file) noexcept {
  if (!file.handles.drop()) return;
  descriptor left_open = file.native.take_descriptor();
  delete &file;
  if (!left_open || this_thread.loop == nullptr) return;
  try {
    // Closing can take long, as for a large file that has been deleted. Work that is dropped closes it too.
    const auto closing = blocking([closed_with_the_work = std::move(left_open)] {});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the unwinding has closed it
  }
}

namespace {

template <class F>
xfuture<detail::pool_value<F>> in_turn(counted<open_file> file, std::size_t places, F work) {
  const permit turn = co_await file->turns.acquire(places);
  co_return co_await blocking(std::move(work));
}

}  // namespace

xfuture<file> file::open(std::string path, const file_options& options) {
  return blocking([path = std::move(path), options]() mutable {
    return file(counted<open_file>::adopt(new open_file(std::move(path), options)));
  });
}

const std::string& file::path() const noexcept { return core_->native.path(); }

xfuture<bytes> file::read_at(std::uint64_t offset, std::size_t count) const {
  return in_turn(core_, beside_others, [&native = core_->native, offset, count](const token& stop) {
    return native.read_at(offset, count, stop);
  });
}

xfuture<void> file::write_at(std::uint64_t offset, bytes data) const {
  return in_turn(core_, alone,
                 [&native = core_->native, offset, data = std::move(data)] { native.write_at(offset, data.view()); });
}

xfuture<std::uint64_t> file::size() const {
  return in_turn(core_, alone, [&native = core_->native] { return native.size(); });
}

xfuture<void> file::sync() const {
  return in_turn(core_, alone, [&native = core_->native] { native.sync(); });
}

xfuture<void> file::close() const {
  return in_turn(core_, alone, [&native = core_->native] { native.close(); });
}

xfuture<bytes> read_file(std::string path, const read_file_options& options) {
  return blocking([path = std::move(path), options](const token& stop) mutable {
    return native_file(std::move(path), {}).read_all(options.max_size, stop);
  });
}

xfuture<void> write_file(std::string path, bytes data, const write_file_options& options) {
  return blocking([path = std::move(path), data = std::move(data), options]() mutable {
    native_file target(std::move(path), {.mode = file_mode::replace, .permissions = options.permissions});
    target.write_at(0, data.view());
    if (options.sync) target.sync();
    target.close();
  });
}

}  // namespace xf
