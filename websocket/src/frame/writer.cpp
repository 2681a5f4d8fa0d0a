#include "websocket/src/frame/writer.hpp"

#include <algorithm>

#include "http/internal/random.hpp"

namespace xf::websocket::detail {
namespace {

constexpr std::size_t longest_header = 14;
constexpr std::size_t largest_copied_payload = 2048;
// Anything shorter hardly shrinks, unless it can refer to earlier messages.
constexpr std::size_t least_compressed_alone = 128;

// Returns where the header ends.
char* put_header(char* at, std::uint8_t first_byte, std::uint8_t mask_flag, std::size_t length) noexcept {
  *at++ = static_cast<char>(first_byte);
  if (length < length_in_2_bytes) {
    *at++ = static_cast<char>(mask_flag | length);
    return at;
  }
  const bool is_short = length <= 0xFFFF;
  *at++ = static_cast<char>(mask_flag | (is_short ? length_in_2_bytes : length_in_8_bytes));
  for (int shift = is_short ? 8 : 56; shift >= 0; shift -= 8) *at++ = static_cast<char>(std::uint64_t{length} >> shift);
  return at;
}

// In batches, since one call to the generator takes longer than the rest of a small message.
masking_key fresh_key() {
  static thread_local std::array<masking_key, 256> keys;
  static thread_local std::size_t unused = 0;
  if (unused == 0) {
    http::detail::fill_random(std::as_writable_bytes(std::span(keys)));
    unused = keys.size();
  }
  return keys[--unused];
}

}  // namespace

// Returns the frame's first byte.
std::uint8_t frame_writer::encode(bytes& payload, bool is_text) {
  const auto plain = static_cast<std::uint8_t>(final_bit | static_cast<int>(is_text ? opcode::text : opcode::binary));
  if (window_bits_ == 0 || payload.size() < (keeps_context_ ? 1 : least_compressed_alone)) return plain;
  bytes compressed = keeps_context_ ? context_.compress(payload.view(), window_bits_)
                                    : deflater::compress_alone(payload.view(), window_bits_);
  if (!keeps_context_ && compressed.size() >= payload.size()) return plain;
  payload = std::move(compressed);
  return plain | compressed_bit;
}

void frame_writer::write_copy(xf::detail::byte_buffer& out, std::uint8_t first_byte, std::string_view payload) const {
  masking_key key = masks_ ? fresh_key() : masking_key();
  char* const start = out.prepare(longest_header + payload.size());
  char* at = put_header(start, first_byte, masks_ ? masked_bit : 0, payload.size());
  if (masks_) {
    at = std::ranges::copy(key.value, at).out;
    key.apply(payload, at);
  } else {
    payload.copy(at, payload.size());
  }
  out.commit(static_cast<std::size_t>(at - start) + payload.size());
}

void frame_writer::write(net::detail::send_queue& out, message&& outgoing) {
  const bool is_text = outgoing.is_text();
  bytes payload = std::move(outgoing).data();
  const std::uint8_t first_byte = encode(payload, is_text);
  if (masks_ || payload.size() <= largest_copied_payload) return write_copy(out.tail(), first_byte, payload.view());
  char* const start = out.tail().prepare(longest_header);
  out.tail().commit(static_cast<std::size_t>(put_header(start, first_byte, 0, payload.size()) - start));
  out.push(std::move(payload));
}

void frame_writer::write_control(net::detail::send_queue& out, opcode code, std::string_view payload) const {
  write_copy(out.tail(), final_bit | static_cast<std::uint8_t>(code), payload);
}

void frame_writer::write_close(net::detail::send_queue& out, std::uint16_t code, std::string_view reason) const {
  std::array<char, longest_control_payload> payload{static_cast<char>(code >> 8U), static_cast<char>(code)};
  const std::size_t size = 2 + reason.copy(payload.data() + 2, longest_close_reason);
  write_control(out, opcode::close, {payload.data(), code == close_code::none ? 0 : size});
}

bytes frame_writer::shared_frame(const message& outgoing, int form) {
  frame_writer writer(role::server, {.agreed = form != 0, .sender_window_bits = static_cast<std::uint8_t>(form)});
  bytes payload = outgoing.data();
  const std::uint8_t first_byte = writer.encode(payload, outgoing.is_text());
  xf::detail::byte_buffer frame;
  writer.write_copy(frame, first_byte, payload.view());
  return frame.take();
}

}  // namespace xf::websocket::detail
