#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <xfuture/websocket/message.hpp>

#include "websocket/src/frame/assembly.hpp"
#include "websocket/src/frame/deflate.hpp"
#include "websocket/src/frame/frame.hpp"
#include "websocket/src/frame/utf8.hpp"

namespace xf::websocket::detail {

struct frame_event {
  enum class kind : std::uint8_t { none, message, ping, pong, close, violation };

  kind what = kind::none;
  std::uint16_t code = 0;    // of a close, or to close with after a violation
  std::size_t consumed = 0;  // how many bytes of the input to drop
  std::size_t inflated = 0;  // how many came out of zlib
  bytes payload;             // of a ping, or the reason of a close or a violation
  std::optional<websocket::message> message;
};

/// Turns a peer's bytes into messages and control frames, in time that is linear however they are cut.
/// Between two messages it holds no memory, unless the peer's compressor keeps its context.
class frame_reader {
 public:
  frame_reader(role own, std::size_t max_message, deflate_settings deflate) noexcept
      : max_message_(static_cast<std::uint32_t>(max_message)),
        expects_mask_(own == role::server),
        may_inflate_(deflate.agreed),
        keeps_context_(deflate.receiver_keeps_context) {}

  /// Reads up to the first event. With none, at most an unfinished header or control frame is left unconsumed,
  /// unless it has paused because it had `inflated` a `step`.
  /// Never call it again after a violation, or after it has thrown for lack of memory.
  frame_event read(std::string_view input, std::size_t step = largest_message);
  /// The usual case of `read`: a valid message of less than 64 KiB that is all there, in one frame and not compressed.
  /// Returns how many bytes to drop. For anything else it returns zero, and leaves `into` alone.
  std::size_t read_whole(std::string_view input, std::optional<message>& into) const;

  /// Whether `input`, which is not empty, begins with a control frame.
  bool control_is_next(std::string_view input) const noexcept {
    return !in_frame_ && (static_cast<std::uint8_t>(input.front()) & control_bit) != 0;
  }
  /// The most memory that it has now.
  std::size_t held() const noexcept { return partial_ != nullptr ? partial_->data.held() + partial_->zlib.held() : 0; }
  /// Frees that, when nothing more will be read.
  void discard() noexcept { partial_.reset(); }

 private:
  struct header;

  /// The message under way, and after it only the context that the next may refer to.
  struct partial : xf::detail::pooled {
    ~partial() { zlib.forget(); }

    assembly data;
    inflater zlib;
    std::uint32_t left_in_frame = 0;
    masking_key key;
    utf8_checker utf8;
  };

  const char* fault_in(std::uint8_t first, std::uint8_t second) const noexcept;
  bool begin_frame(std::string_view& input, frame_event& event);
  void read_control(const header& frame, std::string_view payload, frame_event& event) const;
  bool copy(std::string_view& piece, frame_event& event);
  bool inflate(std::string_view& piece, std::size_t step, frame_event& event);
  bool check_inflated(inflater::outcome outcome, std::size_t checked, frame_event& event);
  void end_message(frame_event& event);

  std::unique_ptr<partial> partial_;
  const std::uint32_t max_message_;
  opcode type_ = opcode::continuation;  // of the message under way, if there is one
  bool in_frame_ : 1 = false;
  bool frame_is_final_ : 1 = false;
  bool compressed_ : 1 = false;
  const bool expects_mask_ : 1;
  const bool may_inflate_ : 1;
  const bool keeps_context_ : 1;
};

}  // namespace xf::websocket::detail
