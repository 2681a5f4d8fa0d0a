#include "websocket/src/frame/reader.hpp"

#include <algorithm>
#include <string>

namespace xf::websocket::detail {
namespace {

constexpr std::string_view not_utf8 = "a text is not UTF-8";

// Returns false, for its callers to pass on.
[[gnu::cold]] bool violate(frame_event& event, std::uint16_t code, std::string_view reason) {
  event.what = frame_event::kind::violation;
  event.code = code;
  event.payload = reason;
  return false;
}

[[gnu::cold]] bool refuse_size(frame_event& event, std::size_t limit) {
  return violate(event, close_code::too_large, "a message is larger than " + std::to_string(limit) + " bytes");
}

std::uint64_t big_endian(std::string_view digits) noexcept {
  std::uint64_t number = 0;
  for (const char digit : digits) number = (number << 8U) | static_cast<std::uint8_t>(digit);
  return number;
}

// Data that does not compress grows a little.
constexpr std::uint64_t most_deflated(std::uint64_t size) noexcept { return size + (size / 4) + 64; }

}  // namespace

struct frame_reader::header {
  opcode code;
  std::uint64_t length;
  masking_key key;
};

[[gnu::flatten]] std::size_t frame_reader::read_whole(std::string_view input, std::optional<message>& into) const {
  if (type_ != opcode::continuation || input.size() < 2) return 0;
  const auto code = static_cast<opcode>(static_cast<std::uint8_t>(input[0]) ^ final_bit);
  if (code != opcode::text && code != opcode::binary) return 0;
  std::size_t length = static_cast<std::uint8_t>(input[1]) ^ (expects_mask_ ? masked_bit : 0U);
  std::size_t header_size = expects_mask_ ? 6 : 2;
  if (length >= length_in_2_bytes) {
    if (length != length_in_2_bytes || input.size() < 4) return 0;
    length = big_endian(input.substr(2, 2));
    header_size += 2;
    if (length < length_in_2_bytes) return 0;
  }
  if (length > max_message_ || input.size() < header_size + length) return 0;

  xf::detail::byte_buffer data;
  if (length != 0) {
    masking_key key;
    if (expects_mask_) std::memcpy(key.value.data(), input.data() + header_size - 4, 4);
    char* const place = data.prepare(length);
    if (!key.apply({input.data() + header_size, length}, place) && code == opcode::text && !is_utf8({place, length})) {
      return 0;
    }
    data.commit(length);
  }
  into.emplace(message(data.take(), code == opcode::text));
  return header_size + length;
}

frame_event frame_reader::read(std::string_view input, std::size_t step) {
  frame_event event;
  event.consumed = read_whole(input, event.message);
  if (event.consumed != 0) {
    event.what = frame_event::kind::message;
    return event;
  }
  const std::size_t offered = input.size();
  while (in_frame_ || begin_frame(input, event)) {
    const std::size_t available = std::min<std::size_t>(input.size(), partial_->left_in_frame);
    std::string_view rest = input.substr(0, available);
    if (!rest.empty() && !(compressed_ ? inflate(rest, step, event) : copy(rest, event))) break;
    input.remove_prefix(available - rest.size());
    partial_->left_in_frame -= static_cast<std::uint32_t>(available - rest.size());
    if (partial_->left_in_frame != 0) break;
    in_frame_ = false;
    if (frame_is_final_) {
      end_message(event);
      break;
    }
  }
  event.consumed = offered - input.size();
  return event;
}

const char* frame_reader::fault_in(std::uint8_t first, std::uint8_t second) const noexcept {
  const auto code = static_cast<opcode>(first & opcode_bits);
  const bool begins_message = code == opcode::text || code == opcode::binary;
  if ((first & unused_bits) != 0 || ((first & compressed_bit) != 0 && !(may_inflate_ && begins_message))) {
    return "a reserved bit is set";
  }
  if (((second & masked_bit) != 0) != expects_mask_) {
    return expects_mask_ ? "a client's frame is not masked" : "a server's frame is masked";
  }
  if (begins_message) return type_ == opcode::continuation ? nullptr : "a message begins inside another";
  if (code == opcode::continuation) return type_ == opcode::continuation ? "a fragment continues no message" : nullptr;
  if (code != opcode::close && code != opcode::ping && code != opcode::pong) return "an opcode is reserved";
  if ((first & final_bit) == 0) return "a control frame is fragmented";
  return (second & ~masked_bit) > int{longest_control_payload} ? "a control frame is longer than 125 bytes" : nullptr;
}

// Returns whether the payload of a data frame follows.
bool frame_reader::begin_frame(std::string_view& input, frame_event& event) {
  if (input.size() < 2) return false;
  const auto first = static_cast<std::uint8_t>(input[0]);
  const auto second = static_cast<std::uint8_t>(input[1]);
  if (const char* fault = fault_in(first, second)) return violate(event, close_code::protocol_error, fault);

  header frame{static_cast<opcode>(first & opcode_bits), static_cast<std::uint8_t>(second & ~masked_bit), {}};
  const std::size_t length_size = frame.length < length_in_2_bytes ? 0 : frame.length == length_in_2_bytes ? 2 : 8;
  const std::size_t header_size = 2 + length_size + (expects_mask_ ? 4 : 0);
  if (input.size() < header_size) return false;
  if (length_size != 0) {
    frame.length = big_endian(input.substr(2, length_size));
    if (frame.length < (length_size == 2 ? length_in_2_bytes : 0x10000U) || frame.length > INT64_MAX) {
      return violate(event, close_code::protocol_error, "a length is malformed, or not in its shortest form");
    }
  }
  if (expects_mask_) std::memcpy(frame.key.value.data(), input.data() + header_size - 4, 4);

  if ((first & control_bit) != 0) {
    if (input.size() < header_size + frame.length) return false;
    read_control(frame, input.substr(header_size, frame.length), event);
    input.remove_prefix(header_size + frame.length);
    return false;
  }
  if (frame.code != opcode::continuation) {
    if (partial_ == nullptr) partial_ = std::make_unique<partial>();
    type_ = frame.code;
    compressed_ = (first & compressed_bit) != 0;
  }
  const std::uint64_t allowed = max_message_ - partial_->data.size();
  if (frame.length > (compressed_ ? most_deflated(max_message_) : allowed)) return refuse_size(event, max_message_);
  input.remove_prefix(header_size);
  partial_->left_in_frame = static_cast<std::uint32_t>(frame.length);
  partial_->key = frame.key;
  frame_is_final_ = (first & final_bit) != 0;
  in_frame_ = true;
  return true;
}

void frame_reader::read_control(const header& frame, std::string_view payload, frame_event& event) const {
  if (frame.code == opcode::pong) {
    event.what = frame_event::kind::pong;
    return;
  }
  std::array<char, longest_control_payload> unmasked{};
  masking_key(frame.key).apply(payload, unmasked.data());
  payload = {unmasked.data(), payload.size()};
  if (frame.code == opcode::ping) {
    event.what = frame_event::kind::ping;
    event.payload = payload;
    return;
  }
  event.what = frame_event::kind::close;
  event.code = payload.empty() ? close_code::none : static_cast<std::uint16_t>(big_endian(payload.substr(0, 2)));
  if (payload.empty()) return;
  if (!is_wire_code(event.code)) {
    violate(event, close_code::protocol_error, "a close frame has an invalid code");
  } else if (!is_utf8(payload.substr(2))) {
    violate(event, close_code::invalid_data, "a close frame's reason is not UTF-8");
  } else {
    event.payload = payload.substr(2);
  }
}

// These two take bytes from `piece`, and return false after a violation.
bool frame_reader::copy(std::string_view& piece, frame_event& event) {
  partial& now = *partial_;
  for (std::size_t expected = now.left_in_frame; !piece.empty();) {
    xf::detail::byte_buffer& out = now.data.open_piece(expected);
    const std::size_t count = std::min(piece.size(), assembly::piece_size - out.size());
    char* const place = out.prepare(count);
    const bool is_ascii = now.key.apply(piece.substr(0, count), place);
    out.commit(count);
    piece.remove_prefix(count);
    expected -= count;
    if (type_ == opcode::text && !(is_ascii && now.utf8.complete()) && !now.utf8.feed({place, count})) {
      return violate(event, close_code::invalid_data, not_utf8);
    }
  }
  return true;
}

bool frame_reader::inflate(std::string_view& piece, std::size_t step, frame_event& event) {
  partial& now = *partial_;
  std::array<char, 4096> unmasked;
  while (!piece.empty() && event.inflated < step) {
    const std::size_t count = std::min(piece.size(), unmasked.size());
    masking_key(now.key).apply(piece.substr(0, count), unmasked.data());
    std::string_view unused(unmasked.data(), count);
    xf::detail::byte_buffer& out = now.data.open_piece(0);
    const std::size_t checked = out.size();
    const std::size_t pause_at = std::min(checked + step - event.inflated, assembly::piece_size);
    const inflater::outcome outcome = now.zlib.feed(unused, out, max_message_ - now.data.earlier_size(), pause_at);
    event.inflated += out.size() - checked;
    if (!check_inflated(outcome, checked, event)) return false;
    now.key.skip(count - unused.size());
    piece.remove_prefix(count - unused.size());
  }
  return true;
}

// `checked` is how much of the last piece was there before.
bool frame_reader::check_inflated(inflater::outcome outcome, std::size_t checked, frame_event& event) {
  if (outcome == inflater::outcome::too_large) return refuse_size(event, max_message_);
  if (outcome == inflater::outcome::corrupt)
    return violate(event, close_code::invalid_data, "a message does not inflate");
  return type_ != opcode::text || partial_->utf8.feed(partial_->data.last_piece().view().substr(checked)) ||
         violate(event, close_code::invalid_data, not_utf8);
}

void frame_reader::end_message(frame_event& event) {
  partial& now = *partial_;
  if (compressed_) {
    xf::detail::byte_buffer& out = now.data.last_piece();
    const std::size_t checked = out.size();
    if (!check_inflated(now.zlib.finish(out, max_message_ - now.data.earlier_size()), checked, event)) return;
  }
  if (!now.utf8.complete()) return static_cast<void>(violate(event, close_code::invalid_data, not_utf8));
  event.message.emplace(message(now.data.take(), std::exchange(type_, opcode::continuation) == opcode::text));
  event.what = frame_event::kind::message;
  if (!keeps_context_ || now.zlib.held() == 0) partial_.reset();
}

}  // namespace xf::websocket::detail
