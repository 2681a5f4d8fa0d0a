#pragma once

#include <cstdint>
#include <optional>

#include "core/internal/method_hook.hpp"
#include "http/internal/incoming_body.hpp"
#include "http/src/machine/verdict.hpp"

namespace xf::http::detail {

class exchange;

/// Of a body that nobody wants, more than this is not worth receiving.
inline constexpr std::uint64_t most_discarded = std::uint64_t{64} * 1024;

/// Makes a body of the data that comes on an exchange's stream, and lets the peer send more as that is read.
/// Its exchange looks at `state()`, and decides when and in which words the reader hears of the end.
class body_receiver final : private body_feed {
 public:
  enum class progress : std::uint8_t { arriving, whole, malformed, cut, stalled, out_of_memory };

  explicit body_receiver(exchange& owner) noexcept : owner_(owner) {}
  body_receiver(const body_receiver&) = delete;
  body_receiver& operator=(const body_receiver&) = delete;
  ~body_receiver() {
    if (is_open()) fail(xf::error::closed());
  }

  // What the stream reports. These only take notes, and count only while it is `arriving`.
  template <class Data>
  void note_data(Data data) noexcept;
  void note_end() noexcept { note(progress::whole); }
  void note_trailers(headers trailers) noexcept { trailers_ = std::move(trailers); }
  void note_malformed(verdict why) noexcept;
  void note_cut() noexcept { note(progress::cut); }

  progress state() const noexcept { return state_; }
  /// Why it is `malformed`.
  verdict fault() const noexcept { return fault_; }
  bool has_received() const noexcept { return has_received_; }

  /// Why it is `out_of_memory`.
  xf::error memory_failure() const noexcept;
  /// How many bytes wait for the reader, or did when the body ended.
  std::size_t unread() const noexcept { return is_open() ? body_->unread() : arrived_.size() + left_with_reader_; }
  /// The budget has no room for them: drops them, and stops the peer.
  void refuse_unread() noexcept;

  /// Whether the message has ended with its head, so that there is nothing to open.
  bool is_empty() const noexcept { return state_ == progress::whole && !has_received_ && trailers_.empty(); }
  /// Once. A body that has all come, has no trailers and is within the limit is given as bytes in memory.
  body open(std::optional<std::uint64_t> announced, incoming_body::limits limits, account_handle account = {});
  /// In place of that, for a tunnel, which opens the window itself.
  bytes take_data() noexcept { return arrived_.take(); }
  /// Whether a body has yet to hear of its end.
  bool is_open() const noexcept { return body_ != nullptr; }
  /// The error to answer with if the body is past its limit, whether or not anyone has read it.
  std::optional<xf::error> excess() const noexcept;

  // These three may run a reader's listeners.
  /// Passes on what has come. The peer's time runs while a read waits, or always if the body is `overdue`.
  void hand_over(bool overdue) noexcept;
  void finish() noexcept;
  void fail(const xf::error& why) noexcept;
  /// For a relay, whose reader may stall before its first read: reads little more until what has come is taken.
  void expect_relay() noexcept;
  /// Starts the peer's time anew.
  void excuse_silence() noexcept;

 private:
  void note(progress ending) noexcept {
    if (state_ == progress::arriving) state_ = ending;
    timer_.disarm();
  }
  void on_body_wanted() noexcept override;
  bool holds_body_back() noexcept override;
  void on_body_taken(std::size_t size) noexcept override;
  void on_body_dropped() noexcept override;
  bool gathers_much() const noexcept;
  void open_window() noexcept;
  void start_timer() noexcept;
  void stop_timer(std::size_t arrived) noexcept;
  void on_time() noexcept;
  incoming_body* let_go() noexcept;

  exchange& owner_;
  piece_queue arrived_;  // until there is a body
  incoming_body* body_ = nullptr;
  headers trailers_;
  xf::detail::counted<body_source> whole_but_too_large_;  // kept, since its route may yet raise the limit
  std::optional<xf::error> excess_at_end_;
  xf::detail::method_hook<xf::detail::coarse_timer, &body_receiver::on_time> timer_{*this};
  clock::time_point waits_since_;
  clock::duration delay_{};  // how far the peer is behind the least rate
  std::uint32_t window_owed_ = 0;
  std::uint32_t left_with_reader_ = 0;
  verdict fault_;
  progress state_ = progress::arriving;
  std::uint8_t tries_ = 0;  // while it was held back
  bool has_received_ = false;
  bool overdue_ = false;
  bool was_refused_ = false;
};

}  // namespace xf::http::detail
