#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <xfuture/core/clock.hpp>

namespace xf::http::h2 {

/// Tells a peer that sends frames for their own sake from one that works. Each frame without data costs one credit, and
/// credits come with time and with real work. It finds the frames by itself, since nghttp2 skips some unreported.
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

  /// How many DATA frames have come whole.
  std::uint64_t data_frames() const noexcept { return data_frames_ - (in_data_ && to_skip_ != 0 ? 1 : 0); }

  /// Whether a PRIORITY frame was for no stream, or made one depend on itself. nghttp2 skips them unchecked.
  bool saw_bad_priority() const noexcept { return saw_bad_priority_; }

  bool flooded() const noexcept { return credit_ < 0; }
  /// How many such frames may come at once.
  std::size_t burst() const noexcept { return static_cast<std::size_t>(burst_); }

 private:
  void refill(clock::time_point now) noexcept;
  void begin_frame() noexcept;
  void check_priority() noexcept;

  const std::int64_t burst_;
  std::int64_t credit_;
  clock::time_point refilled_at_;
  std::size_t to_skip_;
  std::uint64_t header_ = 0;  // what has come of the length, the type and the flags, or of a priority's two streams
  std::uint64_t data_frames_ = 0;
  int header_size_ = 0;
  bool in_data_ = false;
  bool in_priority_ = false;
  bool saw_bad_priority_ = false;
};

}  // namespace xf::http::h2
