#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <xfuture/core/clock.hpp>

namespace xf::http::h2 {

/// Tells a peer that sends frames for their own sake from one that works. Each frame without data costs one credit, and
/// credits come with time and with real work. A window update that gives back bytes which the peer was sent is free,
/// since some peers send one for each read, however small. It finds the frames by itself, as nghttp2 skips some.
class flood_guard {
 public:
  /// `preface` is how many bytes come before the first frame.
  flood_guard(std::size_t preface, std::size_t most_streams, clock::time_point now) noexcept;

  /// Takes all that the peer sends, cut anywhere.
  void count(std::string_view input, clock::time_point now) noexcept;
  /// Pays for what a head brings about: the other side's heads, a priority, a reset.
  void note_head_sent() noexcept { credit_ += 8; }
  /// Pays for what a piece of data brings about, in either direction: two window updates, and a ping with its answer.
  void note_data() noexcept { credit_ += 4; }
  /// The same, and lets the peer give those bytes back to the connection's window and to a stream's.
  void note_data_sent(std::size_t size) noexcept {
    note_data();
    owed_to_connection_ += size;
    owed_to_streams_ += size;
  }

  /// How many DATA frames have come whole.
  std::uint64_t data_frames() const noexcept { return data_frames_ - (in_data_ && to_skip_ != 0 ? 1 : 0); }

  /// Whether a PRIORITY frame was for no stream, or made one depend on itself. nghttp2 skips them unchecked.
  bool saw_bad_priority() const noexcept { return saw_bad_priority_; }

  bool flooded() const noexcept { return credit_ < 0; }
  /// How many such frames may come at once.
  std::size_t burst() const noexcept { return static_cast<std::size_t>(burst_); }

 private:
  /// What is being read: a frame's length, type and flags, or its stream and the first word of its payload.
  enum class reading : std::uint8_t { header, priority, window_update };

  void refill(clock::time_point now) noexcept;
  void begin_frame() noexcept;
  void check_priority() noexcept;
  void count_window_update() noexcept;

  const std::int64_t burst_;
  std::int64_t credit_;
  clock::time_point refilled_at_;
  std::size_t to_skip_;
  std::uint64_t header_ = 0;  // what has come of that which is being read
  std::uint64_t data_frames_ = 0;
  std::uint64_t owed_to_connection_ = 0;
  std::uint64_t owed_to_streams_ = 0;
  int header_size_ = 0;
  reading reading_ = reading::header;
  bool in_data_ = false;
  bool saw_bad_priority_ = false;
};

}  // namespace xf::http::h2
