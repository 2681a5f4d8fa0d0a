#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/internal/loop_operation.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::net::detail {

/// The most that a stream buffers or receives in one piece.
inline constexpr std::size_t largest_piece = std::size_t{1} << 30;

/// A pending operation on a stream.
class stream_waiter : public xf::detail::list_node<stream_waiter> {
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
  using queue = xf::detail::list<stream_waiter>;

  explicit stream_waiters(stream_core& core) noexcept : core_(core) {}

  bool has_sends() const noexcept { return !sends.empty(); }
  void add(stream_waiter& waiter, queue stream_waiters::* line) noexcept {
    waiter.number = added_++;
    (this->*line).push_back(waiter);
  }
  /// Serves all that can be served. A listener may call it again, and so finds its own operation served at once.
  void update() noexcept;

  queue sends;
  queue receives;
  queue conditions;
  std::size_t waiting_send_size = 0;

 private:
  void check_conditions_before(std::uint64_t number) noexcept;

  stream_core& core_;
  std::uint64_t added_ = 0;
};

/// Keeps its stream alive, and stands in one of its queues from its start to its report.
template <class T>
class stream_operation : public xf::detail::loop_operation<T>, public stream_waiter {
 protected:
  using queue_member = stream_waiters::queue stream_waiters::*;

  stream_operation(stream_core& core, queue_member queue)
      : xf::detail::loop_operation<T>(core.loop()), core_(&core), queue_(queue) {}

  stream_core& core() const noexcept { return *core_; }
  std::string with_peer(std::string_view action) const { return std::string(action) + ' ' + core_->peer().text(); }

  /// Returns whether it did. If not, the operation has failed and is gone.
  bool join_queue() noexcept {
    try {
      core_->waiters().add(*this, queue_);
      return true;
    } catch (...) {
      this->fail(xf::detail::current_error());
      return false;
    }
  }

  void start() noexcept override {
    const counted<stream_core> stream = core_;
    if (join_queue()) stream->waiters().update();
  }
  void withdraw() noexcept override { unlink(); }
  void on_cancel() noexcept override {
    core_->notify_soon();  // the next in line may be able to go
    this->cancel();
  }

  /// Reports why the stream cannot do what was asked.
  bool give_up() noexcept {
    if (core_->failure()) {
      this->fail(error(*core_->failure()));
    } else {
      this->close();
    }
    return true;
  }

 private:
  counted<stream_core> core_;
  queue_member queue_;
};

}  // namespace xf::net::detail
