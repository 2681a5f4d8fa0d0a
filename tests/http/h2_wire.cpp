#include "tests/http/h2_wire.hpp"

#include <algorithm>
#include <stdexcept>

namespace xf::http::test {
namespace {

constexpr std::size_t header_size = 9;
constexpr std::size_t largest_frame = 16384;
constexpr std::uint8_t end_stream = NGHTTP2_FLAG_END_STREAM;

std::uint32_t number_in(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) number = (number << 8) | static_cast<unsigned char>(byte);
  return number;
}

std::string packed_text(std::string_view text) {
  if (text.size() < 127) return static_cast<char>(text.size()) + std::string(text);
  std::string packed = "\x7f";
  std::size_t rest = text.size() - 127;
  for (; rest >= 128; rest /= 128) packed += static_cast<char>(128 + (rest % 128));
  return packed + static_cast<char>(rest) + std::string(text);
}

}  // namespace

std::string word(std::uint32_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

std::string frame(std::uint8_t type, std::uint8_t flags, std::int32_t id, std::string_view payload) {
  return word(static_cast<std::uint32_t>(payload.size() << 8) | type) + static_cast<char>(flags) + word(id) +
         std::string(payload);
}

std::string setting(std::uint16_t name, std::uint32_t value) { return word(name).substr(2) + word(value); }

std::string packed_field(std::string_view name, std::string_view value, char first_byte) {
  return first_byte + packed_text(name) + packed_text(value);
}

std::string packed_fields(const field_list& fields) {
  std::string block;
  for (const auto& [name, value] : fields) block += packed_field(name, value);
  return block;
}

std::string head_frames(std::int32_t id, std::string_view block, bool ends_stream) {
  std::string frames;
  do {
    const std::string_view part = block.substr(0, largest_frame);
    block.remove_prefix(part.size());
    const int flags = (frames.empty() && ends_stream ? end_stream : 0) | (block.empty() ? NGHTTP2_FLAG_END_HEADERS : 0);
    frames +=
        frame(frames.empty() ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION, static_cast<std::uint8_t>(flags), id, part);
  } while (!block.empty());
  return frames;
}

field_list request_fields(const std::string& method, const std::string& path, const field_list& more) {
  field_list fields{{":method", method}, {":scheme", "http"}, {":authority", "a"}, {":path", path}};
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

h2_wire::h2_wire(wire connection, std::uint32_t window) : connection_(std::move(connection)) {
  nghttp2_hd_inflater* decoder = nullptr;
  nghttp2_hd_inflate_new(&decoder);
  decoder_.reset(decoder, nghttp2_hd_inflate_del);
  connection_.send(NGHTTP2_CLIENT_MAGIC +
                   frame(NGHTTP2_SETTINGS, 0, 0, setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window)) +
                   frame(NGHTTP2_WINDOW_UPDATE, 0, 0, word(INT32_MAX - NGHTTP2_INITIAL_WINDOW_SIZE)));
}

std::int32_t h2_wire::open(const field_list& fields, bool ends_stream) {
  const std::int32_t id = next_id();
  connection_.send(head_frames(id, packed_fields(fields), ends_stream));
  return id;
}

void h2_wire::send_what_fits() {
  std::string frames;
  for (auto& [id, each] : streams_) {
    if (each.reset) each.unsent.clear();
    std::string_view rest = each.unsent;
    while (!each.reset && (rest.empty() ? each.ends_after_unsent : std::min(window_, each.window) > 0)) {
      const std::string_view part = rest.substr(0, std::min<std::int64_t>({largest_frame, window_, each.window}));
      rest.remove_prefix(part.size());
      window_ -= std::ssize(part);
      each.window -= std::ssize(part);
      const bool is_last = rest.empty() && std::exchange(each.ends_after_unsent, false);
      frames += frame(NGHTTP2_DATA, is_last ? end_stream : 0, id, part);
    }
    each.unsent.erase(0, each.unsent.size() - rest.size());
  }
  if (!frames.empty()) connection_.send(frames);
}

bool h2_wire::offer(std::int32_t id, std::string_view data, bool ends_stream) {
  read_what_has_come();
  stream& subject = streams_[id];
  if (!subject.unsent.empty()) return false;
  subject.unsent = data;
  subject.ends_after_unsent = ends_stream;
  send_what_fits();
  return true;
}

void h2_wire::write(std::int32_t id, std::string_view data, bool ends_stream) {
  const auto all_sent = [&] { return streams_[id].unsent.empty(); };
  read_until(all_sent);
  offer(id, data, ends_stream);
  read_until(all_sent);
}

void h2_wire::finish(std::int32_t id, const field_list& trailers) {
  write(id, "", trailers.empty());
  if (!trailers.empty()) connection_.send(head_frames(id, packed_fields(trailers), true));
}

void h2_wire::reset(std::int32_t id, std::uint32_t code) {
  connection_.send(frame(NGHTTP2_RST_STREAM, 0, id, word(code)));
}

void h2_wire::read_what_has_come() {
  while (!ended_ && connection_.has_news()) read_frames();
}

void h2_wire::read_frames() {
  const std::string more = connection_.receive();
  ended_ = more.empty();
  input_ += more;
  std::string_view rest = input_;
  while (rest.size() >= header_size && rest.size() >= header_size + number_in(rest.substr(0, 3))) {
    const std::string_view payload = rest.substr(header_size, number_in(rest.substr(0, 3)));
    take_frame(rest[3], rest[4], static_cast<std::int32_t>(number_in(rest.substr(5, 4))), payload);
    rest.remove_prefix(header_size + payload.size());
  }
  input_.erase(0, input_.size() - rest.size());
  send_what_fits();
}

void h2_wire::take_frame(std::uint8_t type, std::uint8_t flags, std::int32_t id, std::string_view payload) {
  stream& subject = streams_[id];
  const bool is_ack = (flags & NGHTTP2_FLAG_ACK) != 0;
  if (type == NGHTTP2_DATA) {
    if (!payload.empty()) subject.pieces.emplace_back(payload);
    subject.ended = (flags & end_stream) != 0;
  } else if (type == NGHTTP2_HEADERS || type == NGHTTP2_CONTINUATION) {
    if (type == NGHTTP2_HEADERS) block_ends_stream_ = (flags & end_stream) != 0;
    block_ += payload;
    if ((flags & NGHTTP2_FLAG_END_HEADERS) != 0) take_block(subject);
  } else if (type == NGHTTP2_RST_STREAM) {
    subject.reset = subject.reset.value_or(number_in(payload));
  } else if (type == NGHTTP2_WINDOW_UPDATE) {
    (id == 0 ? window_ : subject.window) += number_in(payload);
  } else if (type == NGHTTP2_GOAWAY) {
    goaway = {static_cast<std::int32_t>(number_in(payload.substr(0, 4))), number_in(payload.substr(4, 4))};
  } else if (type == NGHTTP2_PING && is_ack) {
    ++pings_answered_;
  } else if (type == NGHTTP2_PING && answers_pings) {
    connection_.send(frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, payload));
  } else if (type == NGHTTP2_SETTINGS) {
    // They are never acknowledged, so the server refuses a stream past its limit and keeps the connection.
    for (; !payload.empty(); payload.remove_prefix(6)) {
      settings[static_cast<std::uint16_t>(number_in(payload.substr(0, 2)))] = number_in(payload.substr(2, 4));
    }
  }
}

void h2_wire::take_block(stream& subject) {
  field_list fields;
  std::string_view rest = block_;
  for (int news = 0; (news & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
    nghttp2_nv next{};
    const auto* const data = reinterpret_cast<const std::uint8_t*>(rest.data());
    const ssize_t used = nghttp2_hd_inflate_hd2(decoder_.get(), &next, &news, data, rest.size(), 1);
    if (used < 0) throw std::runtime_error("a block of fields is malformed");
    rest.remove_prefix(used);
    if ((news & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
    fields.emplace_back(std::string(next.name, next.name + next.namelen),
                        std::string(next.value, next.value + next.valuelen));
  }
  nghttp2_hd_inflate_end_headers(decoder_.get());
  block_.clear();

  subject.ended = block_ends_stream_;
  if (subject.has_final_head) {
    subject.trailers = fields;
    return;
  }
  const int status = std::stoi(fields.at(0).second);
  subject.heads.push_back({.status = status, .fields = {fields.begin() + 1, fields.end()}});
  subject.has_final_head = status >= 200;
  subject.ended_with_head = subject.ended;
}

bool h2_wire::has_news(std::int32_t id) {
  read_what_has_come();
  const stream& subject = streams_[id];
  return ended_ || subject.ended || subject.reset || !subject.heads.empty() || !subject.pieces.empty();
}

answer h2_wire::read_head(std::int32_t id) {
  stream& subject = streams_[id];
  read_until([&] { return !subject.heads.empty() || subject.reset; });
  if (subject.heads.empty()) return {};
  answer head = std::move(subject.heads.front());
  subject.heads.pop_front();
  return head;
}

std::optional<std::string> h2_wire::read_piece(std::int32_t id, answer& head) {
  stream& subject = streams_[id];
  read_until([&] { return !subject.pieces.empty() || subject.ended || subject.reset; });
  if (subject.pieces.empty()) {
    head.whole = subject.ended;
    head.trailers = subject.trailers;
    return std::nullopt;
  }
  std::string piece = std::move(subject.pieces.front());
  subject.pieces.pop_front();
  if (!subject.ended && !subject.reset && !ended_) {
    connection_.send(frame(NGHTTP2_WINDOW_UPDATE, 0, id, word(static_cast<std::uint32_t>(piece.size()))));
  }
  return piece;
}

answer h2_wire::read_answer(std::int32_t id) {
  answer seen = read_head(id);
  while (const std::optional<std::string> piece = read_piece(id, seen)) seen.body += *piece;
  return seen;
}

std::string h2_wire::await_reset(std::int32_t id) {
  const stream& subject = streams_[id];
  read_until([&] { return subject.reset.has_value(); });
  return subject.reset ? nghttp2_http2_strerror(*subject.reset) : "(closed)";
}

std::string h2_wire::await_goaway() {
  read_until([&] { return goaway.has_value(); });
  return goaway ? nghttp2_http2_strerror(goaway->code) : "(closed)";
}

// An answer to a ping overtakes other frames of its turn, so it takes two.
bool h2_wire::ping() {
  for (int round = 0; round < 2; ++round) {
    connection_.send(frame(NGHTTP2_PING, 0, 0, "12345678"));
    if (!read_until([this, before = pings_answered_] { return pings_answered_ != before; })) return false;
  }
  return true;
}

}  // namespace xf::http::test
