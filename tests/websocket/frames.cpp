#include "tests/websocket/frames.hpp"

#include <zlib.h>

#include <random>

namespace xf::websocket::test {
namespace {

constexpr std::string_view test_key = "\x12\x34\xAB\xCD";

void mask(std::string& data, std::string_view key) {
  for (std::size_t at = 0; at < data.size() && !key.empty(); ++at) data[at] = static_cast<char>(data[at] ^ key[at % 4]);
}

std::string digits_of(std::uint64_t number, int count) {
  std::string digits;
  while (count-- != 0) digits += static_cast<char>(number >> (8 * count));
  return digits;
}

std::uint64_t number_of(std::string_view digits) {
  std::uint64_t number = 0;
  for (const char digit : digits) number = (number * 256) + static_cast<unsigned char>(digit);
  return number;
}

// In small steps, so that zlib refuses a reference past the window.
std::string run_zlib(int (*step)(z_streamp, int), z_stream& stream, std::string input) {
  stream.next_in = reinterpret_cast<Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  std::string output;
  do {
    std::array<char, 64> piece{};
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    if (step(&stream, Z_SYNC_FLUSH) == Z_DATA_ERROR) return "(corrupt)";
    output.append(piece.data(), piece.size() - stream.avail_out);
  } while (stream.avail_out == 0);
  return output;
}

}  // namespace

std::string opening_request(const std::string& path, const std::string& more_fields) {
  return "GET " + path +
         " HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n"
         "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n" +
         more_fields + "\r\n";
}

std::string header(role sender, int first_byte, std::uint64_t length) {
  const int length_size = length < 126 ? 0 : length < 65536 ? 2 : 8;
  const std::uint64_t second = length_size == 0 ? length : length_size == 2 ? 126 : 127;
  const bool masks = sender == role::client;
  return digits_of(static_cast<std::uint64_t>(first_byte), 1) + digits_of(second + (masks ? 128 : 0), 1) +
         digits_of(length, length_size) + std::string(masks ? test_key : "");
}

std::string frame(role sender, int first_byte, std::string_view payload) {
  std::string content(payload);
  if (sender == role::client) mask(content, test_key);
  return header(sender, first_byte, payload.size()) + content;
}

std::string close_payload(int code, std::string_view reason) {
  return digits_of(static_cast<std::uint64_t>(code), 2).append(reason);
}

std::string deflate_text(std::string_view text) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, -15, 8, Z_DEFAULT_STRATEGY);
  const std::string output = run_zlib(::deflate, stream, std::string(text));
  deflateEnd(&stream);
  return output.substr(0, output.size() - 4);
}

std::string inflate_text(std::string_view payload, int window_bits) {
  z_stream stream{};
  inflateInit2(&stream, -window_bits);
  std::string output = run_zlib(::inflate, stream, std::string(payload).append("\0\0\xFF\xFF", 4));
  inflateEnd(&stream);
  return output;
}

std::string noise(std::size_t size) {
  std::minstd_rand random(7);
  std::string made(size, '\0');
  for (char& each : made) each = static_cast<char>(random() >> 8U);
  return made;
}

std::string raw_frame::summary() const {
  switch (first_byte) {
    case text_frame: return "text " + payload;
    case binary_frame: return "binary " + payload;
    case ping_frame: return "ping " + payload;
    case pong_frame: return "pong " + payload;
    case close_frame:
      return payload.empty() ? "close"
                             : "close " + std::to_string(number_of(payload.substr(0, 2))) + " " + payload.substr(2);
    default: return "first byte " + std::to_string(first_byte);
  }
}

pairing::pairing(role own, const accept_options& options, detail::deflate_settings deflate,
                 http::detail::account_handle account)
    : far_role(own == role::server ? role::client : role::server) {
  auto [own_end, far_end] = net::make_pipe({.write_timeout = 1h});
  detail::socket_settings settings(own, options);
  settings.deflate = deflate;
  settings.account = std::move(account);
  near = detail::socket_core::open(std::move(own_end), std::move(settings));
  far = std::move(far_end);
}

std::optional<raw_frame> pairing::read() const {
  const auto take = [&](std::size_t count) {
    return count == 0 ? "" : far.receive_exactly(count).get().value().text();
  };
  const std::optional<bytes> start = far.receive_exactly(2).get();
  if (!start) return std::nullopt;
  const std::uint64_t second = number_of(start->view().substr(1));
  std::uint64_t length = second % 128;
  if (length >= 126) length = number_of(take(length == 126 ? 2 : 8));
  raw_frame seen{static_cast<int>(number_of(start->view().substr(0, 1))), take(second >= 128 ? 4 : 0), take(length)};
  CHECK(seen.key.empty() == (far_role == role::client));
  mask(seen.payload, seen.key);
  return seen;
}

std::string pairing::next() const {
  const std::optional<raw_frame> seen = read();
  return seen ? seen->summary() : "end";
}

std::string pairing::received() const {
  const std::optional<message> next = near.receive().get();
  return next ? next->data().text() : "closed " + std::to_string(near.closed().get().code);
}

role each_role() { return GENERATE(role::server, role::client); }

}  // namespace xf::websocket::test
