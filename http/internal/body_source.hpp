#pragma once

#include <cstdint>
#include <optional>

#include <xfuture/core/loop.hpp>
#include <xfuture/http/body.hpp>

#include "http/internal/memory_account.hpp"
#include "net/internal/send_queue.hpp"

namespace xf::http::detail {

using piece = std::optional<bytes>;

inline xf::error overlapping_read() noexcept {
  return {error_kind::state, "read a body", "the read before this one has not ended"};
}

/// What the reader of a peer's body does with it.
enum class body_use : std::uint8_t {
  unknown,
  gathered,  // it keeps all until the end, so the peer may not take for ever
  relayed,   // it sends each piece to another peer, so reading ahead would only take memory
};

/// Where a streamed body comes from. Its methods are for its one reader, on any thread.
class body_source {
 public:
  body_source(const body_source&) = delete;
  body_source& operator=(const body_source&) = delete;

  virtual void add_reference() noexcept = 0;
  virtual void drop_reference() noexcept = 0;

  /// As `body::read`. A pending read keeps the source alive.
  virtual xfuture<piece> read() = 0;
  virtual std::optional<std::uint64_t> size() const noexcept = 0;
  virtual headers trailers() const { return {}; }
  /// The loop that feeds it, if one does.
  virtual std::optional<loop_handle> home() const noexcept { return std::nullopt; }

  /// Where to charge what is made of it, if it comes from a peer.
  virtual account_handle account() const noexcept { return {}; }
  /// Gives a reader `whole`, which it has gathered from this source, and decides how long that stays charged.
  virtual bytes give_gathered(bytes whole, memory_charge charge) {
    charge.leave_with_request();
    return whole;
  }

  /// Before the first read. A source that wraps another passes it on.
  virtual void note_use(body_use /*use*/) noexcept {}

  /// Cancels what produces the body, as dropping it would. Returns a future to wait for that by, or an empty one.
  virtual any_future stop() noexcept { return {}; }
  /// Replaces the limits of a body that comes from a peer.
  virtual void set_limits(std::optional<std::uint64_t> /*size*/, std::optional<clock::duration> /*stall*/) noexcept {}
  /// A server is about to send it, and requests `notice` when it begins to shut down.
  virtual void note_draining(const token& /*notice*/) {}

  /// The reader could pass on this many bytes at once. A source that chooses the size of its pieces keeps to that.
  virtual void expect_room(std::size_t /*size*/) noexcept {}

  virtual bool is_file() const noexcept { return false; }
  /// In place of a read, the next piece of a file, if it can be sent without waiting for a disk.
  virtual std::optional<net::detail::file_range> take_cached_range() noexcept { return std::nullopt; }

  /// Those of the code that made it, for its producer and for the log.
  task_locals locals = task_locals::current();

 protected:
  body_source() = default;
  ~body_source() = default;
};

/// A source that is deleted with its last reference.
class counted_source : public body_source, public xf::detail::pooled {
 public:
  virtual ~counted_source() = default;

  void add_reference() noexcept final { references_.add(); }
  void drop_reference() noexcept final {
    if (references_.drop()) delete this;
  }

 private:
  xf::detail::use_count references_;
};

/// Calls a coroutine that reads from `source`, which may be null. One can wait only on a thread that has a loop, so
/// from any other it is sent to the loop that feeds the body.
template <class F>
auto start_near(const body_source* source, F start) {
  const bool stays = xf::detail::this_thread.loop != nullptr || source == nullptr;
  const std::optional<loop_handle> elsewhere = stays ? std::nullopt : source->home();
  return elsewhere ? elsewhere->spawn(std::move(start)) : start();
}

}  // namespace xf::http::detail
