#include "websocket/src/frame/writer.hpp"

#include <algorithm>

#include "http/internal/random.hpp"

namespace xf::websocket::detail {
namespace {

constexpr std::size_t longest_header = 14;
// Where a second small frame follows the first, more are likely to, and the buffer would grow again and again.
constexpr std::size_t room_for_small_frames = 1000;

std::uint8_t first_byte_of(const message& whole) noexcept {
  return static_cast<std::uint8_t>(final_bit | static_cast<int>(whole.is_text() ? opcode::text : opcode::binary));
}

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

void frame_writer::write_copy(xf::detail::byte_buffer& out, std::uint8_t first_byte, std::string_view payload) const {
  masking_key key = masks_ ? fresh_key() : masking_key();
  const std::size_t likely = out.empty() ? 0 : room_for_small_frames - std::min(room_for_small_frames, out.size());
  char* const start = out.prepare(std::max(longest_header + payload.size(), likely));
  char* at = put_header(start, first_byte, masks_ ? masked_bit : 0, payload.size());
  if (masks_) {
    at = std::ranges::copy(key.value, at).out;
    key.apply(payload, at);
  } else {
    payload.copy(at, payload.size());
  }
  out.commit(static_cast<std::size_t>(at - start) + payload.size());
}

void frame_writer::write_frame(net::detail::send_queue& out, std::uint8_t first_byte, bytes&& payload) const {
  if (masks_ || payload.size() <= largest_copied_payload) return write_copy(out.tail(), first_byte, payload.view());
  char* const start = out.tail().prepare(longest_header);
  out.tail().commit(static_cast<std::size_t>(put_header(start, first_byte, 0, payload.size()) - start));
  out.push(std::move(payload));
}

[[gnu::flatten]] void frame_writer::write_plain(net::detail::send_queue& out, message&& outgoing) const {
  const std::uint8_t first_byte = first_byte_of(outgoing);
  write_frame(out, first_byte, std::move(outgoing).data());
}

void frame_writer::write_compressed(net::detail::send_queue& out, const message& outgoing, bytes compressed) const {
  if (!prefers(compressed, outgoing)) return write_plain(out, message(outgoing));
  write_frame(out, first_byte_of(outgoing) | compressed_bit, std::move(compressed));
}

void frame_writer::write(net::detail::send_queue& out, message&& outgoing) {
  if (!compresses(outgoing.data().size())) return write_plain(out, std::move(outgoing));
  write_compressed(out, outgoing,
                   keeps_context_ ? context_.compress(outgoing.view(), window_bits_)
                                  : deflater::compress_alone(outgoing.view(), window_bits_));
}

bool frame_writer::write_in_steps(net::detail::send_queue& out, const message& outgoing, partial_compression& progress,
                                  std::size_t step) {
  if (progress.done == 0) progress.state = std::move(context_);
  if (!progress.advance(outgoing.view(), step, window_bits_)) return false;
  if (keeps_context_) context_ = std::move(progress.state);
  write_compressed(out, outgoing, progress.output.take());
  return true;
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
  const bool compresses = form != 0 && outgoing.data().size() >= least_compressed_alone;
  return shared_frame(outgoing, compresses ? deflater::compress_alone(outgoing.view(), form) : outgoing.data());
}

bytes frame_writer::shared_frame(const message& outgoing, const bytes& compressed) {
  const frame_writer writer(role::server, {});
  xf::detail::byte_buffer frame;
  if (writer.prefers(compressed, outgoing)) {
    writer.write_copy(frame, first_byte_of(outgoing) | compressed_bit, compressed.view());
  } else {
    writer.write_copy(frame, first_byte_of(outgoing), outgoing.view());
  }
  return frame.take();
}

}  // namespace xf::websocket::detail
