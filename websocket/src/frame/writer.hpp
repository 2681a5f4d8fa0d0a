#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <xfuture/websocket/message.hpp>

#include "net/internal/send_queue.hpp"
#include "websocket/src/frame/deflate.hpp"
#include "websocket/src/frame/frame.hpp"

namespace xf::websocket::detail {

/// Writes each message as one frame. After it has thrown, the queue may end in a part of one.
class frame_writer {
 public:
  frame_writer(role own, deflate_settings deflate) noexcept
      : masks_(own == role::client),
        keeps_context_(deflate.agreed && deflate.sender_keeps_context),
        window_bits_(deflate.agreed && deflate.sender_window_bits >= least_window_bits ? deflate.sender_window_bits
                                                                                       : 0) {}

  void write(net::detail::send_queue& out, message&& outgoing);
  void write_control(net::detail::send_queue& out, opcode code, std::string_view payload) const;
  /// `close_code::none` makes an empty frame.
  void write_close(net::detail::send_queue& out, std::uint16_t code, std::string_view reason) const;

  /// If other writers make the very same frames: the window that it compresses for, or zero for none.
  std::optional<int> shared_form() const noexcept {
    return masks_ || keeps_context_ ? std::nullopt : std::optional<int>(window_bits_);
  }
  /// The frame that every writer of that form would make.
  static bytes shared_frame(const message& outgoing, int form);

  /// Frees what it holds, when nothing more will be written.
  void discard() noexcept { context_ = {}; }

 private:
  std::uint8_t encode(bytes& payload, bool is_text);
  void write_copy(xf::detail::byte_buffer& out, std::uint8_t first_byte, std::string_view payload) const;

  deflater context_;
  bool masks_;
  bool keeps_context_;
  std::uint8_t window_bits_;
};

}  // namespace xf::websocket::detail
