#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace xf::http::h2 {

/// Tells a peer that sends frames for their own sake from one that works. Each frame without data costs one credit, and
/// credits come with time and with real work.
class flood_guard {
 public:
  explicit flood_guard(std::size_t most_streams) noexcept
      : frames_(2000 + (4 * static_cast<std::int64_t>(std::min<std::size_t>(most_streams, INT32_MAX))),
                std::chrono::milliseconds(10)) {}

  void pass_time(std::chrono::nanoseconds time) noexcept {
    frames_.pass_time(time);
    resets_.pass_time(time);
  }

  void note_frame_without_data() noexcept { --frames_.credit; }
  /// A client has reset a stream that was open. Each may have started a handler, so they have a lower limit.
  void note_reset() noexcept { --resets_.credit; }
  /// One that gives back bytes which the peer was sent is free, since some peers send one for each read, however small.
  void note_window_update(bool for_connection, std::uint32_t increment) noexcept {
    std::uint64_t& owed = for_connection ? owed_to_connection_ : owed_to_streams_;
    if (increment == 0 || increment > owed) return note_frame_without_data();
    owed -= increment;
  }
  /// A frame has been written in answer to the peer's. Those must not pile up for a peer that does not read.
  void note_reply(bool has_room) noexcept { unread_replies_ = has_room ? 0 : unread_replies_ + 1; }

  /// Pays for what a head brings about: the other side's heads, a priority, a reset.
  void note_head_sent() noexcept { frames_.credit += 8; }
  /// Pays for what a piece of data brings about, in either direction: two window updates, and a ping with its answer.
  void note_data() noexcept { frames_.credit += 4; }
  void note_data_sent(std::size_t size) noexcept {
    note_data();
    owed_to_connection_ += size;
    owed_to_streams_ += size;
  }

  bool flooded() const noexcept { return frames_.credit < 0 || resets_.credit < 0 || unread_replies_ > frames_.burst; }

 private:
  struct token_bucket {
    token_bucket(std::int64_t most, std::chrono::nanoseconds time_for_one) noexcept
        : burst(most), credit(most), period(time_for_one) {}

    void pass_time(std::chrono::nanoseconds time) noexcept {
      if (credit >= burst) return;
      unspent_time += time;
      credit = std::min(burst, credit + (unspent_time / period));
      unspent_time %= period;
    }

    std::int64_t burst;
    std::int64_t credit;
    std::chrono::nanoseconds period;
    std::chrono::nanoseconds unspent_time{};
  };

  token_bucket frames_;
  token_bucket resets_{1000, std::chrono::milliseconds(30)};
  std::uint64_t owed_to_connection_ = 0;
  std::uint64_t owed_to_streams_ = 0;
  std::int64_t unread_replies_ = 0;
};

}  // namespace xf::http::h2
