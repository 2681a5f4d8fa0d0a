#pragma once

#include <cstddef>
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
  void update() noexcept;

  queue sends;
  queue receives;
  queue conditions;
  std::size_t waiting_send_size = 0;

 private:
  stream_core& core_;
  bool updating_ = false;
  bool stale_ = false;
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
      (core_->waiters().*queue_).push_back(*this);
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

/// Whether an operation may finish at once, with no trip through the loop's queue.
inline bool may_finish_at_once(const stream_core& core) noexcept {
  return core.loop().is_current() && xf::detail::this_thread.budget > 0;
}

}  // namespace xf::net::detail
