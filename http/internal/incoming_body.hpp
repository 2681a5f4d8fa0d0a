#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "http/internal/body_source.hpp"
#include "http/internal/piece_queue.hpp"
#include "net/internal/loop_object.hpp"

namespace xf::http::detail {

/// The protocol's side of an `incoming_body`. Its calls may come from inside a handler.
class body_feed {
 public:
  /// A read has found nothing. It may be answered at once.
  virtual void on_body_wanted() noexcept = 0;
  /// Whether a read has to wait though there is data, because memory is short.
  virtual bool holds_body_back() noexcept { return false; }
  /// A read is about to get so many bytes.
  virtual void on_body_taken(std::size_t /*size*/) noexcept {}
  /// The body has been dropped before its end, and must not be touched any more.
  virtual void on_body_dropped() noexcept = 0;

 protected:
  body_feed() = default;
  ~body_feed() = default;
};

/// A body that a peer is sending, which a protocol feeds on its loop and any thread may read.
class incoming_body final : public body_source, public net::detail::loop_object {
 public:
  struct limits {
    std::uint64_t size;
    clock::duration stall;
    std::size_t least_rate = 0;  // in bytes a second, unless the body is open-ended
  };

  incoming_body(xf::detail::loop_core& owner, body_feed& feed, piece_queue arrived,
                std::optional<std::uint64_t> announced, limits initial, account_handle account) noexcept;

  /// Whether a read is waiting.
  bool wanted() const noexcept { return reader_ != nullptr; }
  std::size_t unread() const noexcept { return unread_.size(); }
  body_use use() const noexcept { return use_.load(std::memory_order_relaxed); }
  /// Zero for a body that may go on for ever.
  std::size_t least_rate() const noexcept { return announced_ || use() == body_use::gathered ? least_rate_ : 0; }
  /// What its request holds, if it has an account.
  std::size_t request_memory() const noexcept { return account_ ? account_->used() : 0; }
  /// Whether that is enough for all of the body.
  bool has_its_memory() const noexcept { return announced_ && request_memory() >= *announced_; }
  clock::duration stall_limit() const noexcept { return stall_limit_.load(std::memory_order_relaxed); }
  /// The error to answer with, if what was announced or has come is past the limit.
  std::optional<xf::error> excess() const noexcept;

  /// Call `hand_over`, `finish` or `fail` after it.
  template <class Data>
  void append(Data data) {
    arrived_ += data.size();
    unread_.append(std::move(data));
  }
  /// Before `fail`, to free the memory at once.
  void drop_unread() noexcept { unread_ = {}; }
  /// Each of these may run a reader's listeners. After the last two, the feed is never called again.
  void hand_over() noexcept;
  void finish(headers trailers) noexcept;
  void fail(const xf::error& why) noexcept;

 private:
  class pending_read;

  void add_reference() noexcept override { add_handle(); }
  void drop_reference() noexcept override { drop_handle(); }
  xfuture<piece> read() override;
  std::optional<std::uint64_t> size() const noexcept override;
  headers trailers() const override;
  std::optional<loop_handle> home() const noexcept override;
  account_handle account() const noexcept override { return account_; }
  void note_use(body_use use) noexcept override { use_.store(use, std::memory_order_relaxed); }
  void set_limits(std::optional<std::uint64_t> size, std::optional<clock::duration> stall) noexcept override;

  void on_last_handle() noexcept override;
  void on_loop_stop() noexcept override {}                          // its feed ends it
  bool reaches_outside() const noexcept override { return false; }  // the stream that feeds it says so for itself

  body_feed* feed_;
  pending_read* reader_ = nullptr;
  piece_queue unread_;
  std::uint64_t arrived_;
  headers trailers_;
  std::optional<xf::error> failure_;

  const account_handle account_;
  const std::optional<std::uint64_t> announced_;
  const std::size_t least_rate_;
  std::atomic<std::uint64_t> given_{0};
  std::atomic<body_use> use_{body_use::unknown};
  std::atomic<bool> read_to_end_{false};
  std::atomic<std::uint64_t> size_limit_;
  std::atomic<clock::duration> stall_limit_;
};

}  // namespace xf::http::detail
