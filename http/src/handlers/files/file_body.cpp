#include "http/src/handlers/files/file_body.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "http/internal/access.hpp"

namespace xf::http {
namespace detail {
namespace {

constexpr std::uint64_t largest_read_at_once = std::uint64_t{32} * 1024;
constexpr std::uint64_t smallest_piece = std::uint64_t{4} * 1024;
constexpr std::uint64_t cached_piece = std::uint64_t{64} * 1024;
constexpr std::uint64_t awaited_piece = std::uint64_t{256} * 1024;
// Small enough that it is seldom evicted between the look at the cache and the sending.
constexpr std::uint64_t largest_range = std::uint64_t{2} * 1024 * 1024;

class file_source final : public counted_source {
 public:
  file_source(shared_file source, std::uint64_t offset, std::uint64_t size) noexcept
      : file_(std::move(source)), end_(offset + size), left_(size) {}

  body copy() const { return unread_body_of(file_, end_ - left_, left_); }
  piece peek(std::uint64_t offset, std::uint64_t most, disk_wait wait) const {
    return file_->read(end_ - left_ + offset, std::min(left_ - offset, most), wait);
  }

 private:
  xfuture<piece> read() override {
    if (reading_.load(std::memory_order_acquire)) return failed<piece>(overlapping_read());
    if (left_ == 0) return resolved(piece());
    try {
      if (piece cached = take(std::min(cached_piece, room_), disk_wait::refused)) return resolved(std::move(cached));
    } catch (const exception& failure) {
      return failed<piece>(failure.error());
    }
    add_reference();
    reading_.store(true, std::memory_order_relaxed);
    return wait_for_disk([self = std::unique_ptr<file_source, end_of_read>(this), most = room_] {
      return self->take(most, disk_wait::allowed);
    });
  }

  std::optional<std::uint64_t> size() const noexcept override { return left_.load(); }
  // A stream that its client has stalled holds the last piece for as long as that lasts.
  void expect_room(std::size_t size) noexcept override {
    room_ = std::clamp<std::uint64_t>(size, smallest_piece, awaited_piece);
  }
  bool is_file() const noexcept override { return true; }

  std::optional<net::detail::file_range> take_cached_range() noexcept override {
    const std::uint64_t offset = end_ - left_;
    const std::size_t count = std::min(left_.load(), largest_range);
    if (count == 0 || reading_.load(std::memory_order_acquire) || !file_->is_cached(offset, count)) return std::nullopt;
    left_ -= count;
    return net::detail::file_range{{file_, &file_->handle()}, offset, count};
  }

  piece take(std::uint64_t most, disk_wait wait) {
    piece taken = peek(0, most, wait);
    if (taken) left_ -= taken->size();
    return taken;
  }

  // Keeps the source alive, and other reads out, for as long as the pool has the work.
  struct end_of_read {
    void operator()(file_source* source) const noexcept {
      source->reading_.store(false, std::memory_order_release);
      source->drop_reference();
    }
  };

  const shared_file file_;
  const std::uint64_t end_;
  std::atomic<std::uint64_t> left_;
  std::uint64_t room_ = awaited_piece;
  std::atomic<bool> reading_{false};
};

body open_as_body(const std::string& path, std::uint64_t offset, std::optional<std::uint64_t> size) {
  if (path.find('\0') != std::string::npos)
    throw exception(error_kind::argument, "open a file", "its path holds a NUL");
  const std::string operation = "open " + path;
  descriptor opened(::open(path.c_str(), reading_flags));
  if (!opened) xf::error::from_errno(operation, errno).raise();
  const storage kept_on = storage_of(opened.get());
  const auto source = std::make_shared<const open_file>(std::move(opened), kept_on);
  if (!source->is_regular()) throw exception(error_kind::argument, operation, "it is not a regular file");
  if (offset > source->size() || size.value_or(0) > source->size() - offset) {
    throw exception(error_kind::range, operation, "it has only " + std::to_string(source->size()) + " bytes");
  }
  return body_of(source, offset, size.value_or(source->size() - offset), disk_wait::allowed);
}

}  // namespace

body unread_body_of(shared_file source, std::uint64_t offset, std::uint64_t size) {
  return access::adopt(new file_source(std::move(source), offset, size));
}

body copy_of_unread(const body& original) {
  const body_source* const source = access::source_of(original);
  return source != nullptr ? static_cast<const file_source*>(source)->copy() : body(access::bytes_of(original));
}

piece peek_at(const body& content, std::uint64_t offset, std::size_t most, disk_wait wait) {
  const body_source* const source = access::source_of(content);
  if (source == nullptr) return access::bytes_of(content).slice(offset, most);
  return static_cast<const file_source*>(source)->peek(offset, most, wait);
}

body body_of(shared_file source, std::uint64_t offset, std::uint64_t size, disk_wait wait) {
  if (size == 0) return {};
  if (size <= largest_read_at_once) {
    if (piece whole = source->read(offset, size, wait); whole && whole->size() == size) return std::move(*whole);
  }
  return unread_body_of(std::move(source), offset, size);
}

}  // namespace detail

xfuture<body> body::from_file(std::string path, std::uint64_t offset, std::optional<std::uint64_t> size) {
  return detail::wait_for_disk(
      [path = std::move(path), offset, size] { return detail::open_as_body(path, offset, size); });
}

}  // namespace xf::http
