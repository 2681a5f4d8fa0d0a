#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/internal/queued_operation.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::net::detail {

/// The most that a stream buffers or receives in one piece.
inline constexpr std::size_t largest_piece = std::size_t{1} << 30;

/// A pending operation on a stream.
class stream_waiter : public xf::detail::waiter {
 public:
  /// Does what it can. Returns whether it has reported, and so is gone.
  virtual bool advance() noexcept = 0;

  std::uint64_t number = 0;  // its place among all of the stream's operations

 protected:
  stream_waiter() = default;
  ~stream_waiter() = default;
};

/// The pending futures of one stream. Sends and receives each go strictly in order.
class stream_waiters : public xf::detail::pooled {
 public:
  using queue = xf::detail::wait_queue<stream_waiter>;

  explicit stream_waiters(stream_core& core) noexcept : core_(core) {}

  bool has_sends() const noexcept { return !sends.empty(); }
  void add(stream_waiter& waiter, queue stream_waiters::* line) noexcept {
    waiter.number = added_++;
    (this->*line).push_back(waiter);
  }
  /// Serves all that can be served.
  void update() noexcept;

  queue sends;
  queue receives;
  queue conditions;
  std::size_t waiting_send_size = 0;

 private:
  /// Returns whether one of them has reported.
  bool check_conditions_before(std::uint64_t number) noexcept;

  stream_core& core_;
  std::uint64_t added_ = 0;
};

/// What the operations on a stream share.
template <class T>
class stream_operation : public xf::detail::queued_operation<T, stream_core, stream_waiter> {
 protected:
  using queue_member = stream_waiters::queue stream_waiters::*;

  stream_operation(stream_core& stream, queue_member queue)
      : xf::detail::queued_operation<T, stream_core, stream_waiter>(stream), queue_(queue) {}

  std::string with_peer(std::string_view action) const {
    return std::string(action) + ' ' + this->core().peer().text();
  }

  /// Returns whether it did. If not, the operation has failed and is gone.
  bool join_queue() noexcept {
    try {
      this->core().waiters().add(*this, queue_);
      return true;
    } catch (...) {
      this->fail(xf::detail::current_error());
      return false;
    }
  }

  void start() noexcept override {
    if (join_queue()) this->core().waiters().update();
  }
  void on_cancel() noexcept override {
    this->core().notify_soon();  // the next in line may be able to go
    this->cancel();
  }

  /// Reports why the stream cannot do what was asked.
  bool give_up() noexcept {
    if (this->core().failure()) {
      this->fail(error(*this->core().failure()));
    } else {
      this->close();
    }
    return true;
  }

 private:
  queue_member queue_;
};

}  // namespace xf::net::detail
