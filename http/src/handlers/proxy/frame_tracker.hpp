#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace xf::http::detail {

/// Finds where WebSocket frames end (RFC 6455, section 5.2) in bytes that pass by, however those are cut.
class frame_tracker {
 public:
  bool is_between_frames() const noexcept { return header_seen_ == 0; }
  bool has_seen_close() const noexcept { return has_seen_close_; }

  /// Takes `data` up to the end of the current frame, or of the next if it is between two. Returns how much that is.
  std::size_t take_frame(std::string_view data) noexcept {
    std::size_t taken = 0;
    while (taken < data.size() && header_seen_ < header_size_)
      take_header_byte(static_cast<std::uint8_t>(data[taken++]));
    if (header_seen_ < header_size_) return taken;
    const auto payload = static_cast<std::size_t>(std::min<std::uint64_t>(payload_left_, data.size() - taken));
    payload_left_ -= payload;
    if (payload_left_ == 0) {
      header_seen_ = 0;
      header_size_ = 2;
    }
    return taken + payload;
  }

 private:
  void take_header_byte(std::uint8_t byte) noexcept {
    if (header_seen_ == 0) {
      has_seen_close_ |= (byte & 0x0F) == 8;
    } else if (header_seen_ == 1) {
      const unsigned length = byte & 0x7FU;
      length_end_ = length == 127 ? 10 : length == 126 ? 4 : 2;
      header_size_ = length_end_ + ((byte & 0x80) != 0 ? 4 : 0);
      payload_left_ = length < 126 ? length : 0;
    } else if (header_seen_ < length_end_) {
      payload_left_ = (payload_left_ << 8) | byte;
    }
    ++header_seen_;
  }

  std::uint64_t payload_left_ = 0;
  unsigned header_seen_ = 0;
  unsigned header_size_ = 2;
  unsigned length_end_ = 2;
  bool has_seen_close_ = false;
};

}  // namespace xf::http::detail
