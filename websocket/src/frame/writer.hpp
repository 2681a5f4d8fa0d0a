#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <xfuture/websocket/message.hpp>

#include "net/internal/send_queue.hpp"
#include "websocket/src/frame/deflate.hpp"
#include "websocket/src/frame/frame.hpp"

namespace xf::websocket::detail {

/// A larger payload is queued as it is, and so may be shared.
inline constexpr std::size_t largest_copied_payload = 2048;

/// Writes each message as one frame. After it has thrown, the queue may end in a part of one.
class frame_writer {
 public:
  frame_writer(role own, deflate_settings deflate) noexcept
      : masks_(own == role::client),
        keeps_context_(deflate.agreed && deflate.sender_keeps_context),
        window_bits_(deflate.agreed && deflate.sender_window_bits >= least_window_bits ? deflate.sender_window_bits
                                                                                       : 0) {}

  /// Whether it would try to compress a message of that size.
  bool compresses(std::size_t size) const noexcept {
    return window_bits_ != 0 && size >= (keeps_context_ ? 1 : least_compressed_alone);
  }

  void write(net::detail::send_queue& out, message&& outgoing);
  /// Never compresses.
  void write_plain(net::detail::send_queue& out, message&& outgoing) const;
  /// Compresses `step` more bytes, and writes the message if those were the last. Returns whether it has. No other
  /// message may be written meanwhile, but `progress` may be dropped: later ones then refer to no earlier one.
  bool write_in_steps(net::detail::send_queue& out, const message& outgoing, partial_compression& progress,
                      std::size_t step);
  void write_control(net::detail::send_queue& out, opcode code, std::string_view payload) const;
  /// `close_code::none` makes an empty frame.
  void write_close(net::detail::send_queue& out, std::uint16_t code, std::string_view reason) const;

  /// If other writers make the very same frames: the window that it compresses for, or zero for none.
  std::optional<int> shared_form() const noexcept {
    return masks_ || keeps_context_ ? std::nullopt : std::optional<int>(window_bits_);
  }
  /// The frame that every writer of that form would make.
  static bytes shared_frame(const message& outgoing, int form);
  /// The same, from the message's compressed form.
  static bytes shared_frame(const message& outgoing, const bytes& compressed);

  /// The most memory that it has now.
  std::size_t held() const noexcept { return context_.held(); }
  /// Frees that. Later messages refer to no earlier one.
  void discard() noexcept { context_ = {}; }

 private:
  // Anything shorter hardly shrinks, unless it can refer to earlier messages.
  static constexpr std::size_t least_compressed_alone = 128;

  bool prefers(const bytes& compressed, const message& plain) const noexcept {
    return keeps_context_ || compressed.size() < plain.data().size();
  }
  void write_compressed(net::detail::send_queue& out, const message& outgoing, bytes compressed) const;
  void write_frame(net::detail::send_queue& out, std::uint8_t first_byte, bytes&& payload) const;
  void write_copy(xf::detail::byte_buffer& out, std::uint8_t first_byte, std::string_view payload) const;

  deflater context_;
  bool masks_;
  bool keeps_context_;
  std::uint8_t window_bits_;
};

}  // namespace xf::websocket::detail
