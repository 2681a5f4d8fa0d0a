#include "access_line.hpp"

#include <array>
#include <charconv>
#include <ctime>

#include <nlohmann/json.hpp>

#include "http/src/message/date.hpp"
#include "http/src/message/field_lines.hpp"
#include "net/internal/address_text.hpp"

namespace xf::http::detail {
namespace {

using xf::detail::byte_buffer;

constexpr std::size_t room_for_fixed_parts = 200;
constexpr std::size_t longest_number = 20;

/// The present second in both formats.
struct time_texts {
  std::time_t second = -1;
  std::array<char, 20> text{};  // 06/Nov/1994:08:49:37
  std::array<char, 19> json{};  // 1994-11-06T08:49:37
};

const time_texts& present_time() noexcept {
  static constinit thread_local time_texts cached;
  const std::time_t now = std::time(nullptr);
  if (now == cached.second) return cached;
  cached.second = now;
  const date_text date = format_date(now);
  const auto part = [&](std::size_t offset, std::size_t size) { return date.view().substr(offset, size); };
  const auto join = [](char* at, std::initializer_list<std::string_view> parts) {
    for (const std::string_view each : parts) at += each.copy(at, each.size());
  };
  const std::size_t month = std::string_view("JanFebMarAprMayJunJulAugSepOctNovDec").find(part(8, 3)) / 3;
  const std::string_view month_number = std::string_view("010203040506070809101112").substr(2 * month, 2);
  join(cached.text.data(), {part(5, 2), "/", part(8, 3), "/", part(12, 4), ":", part(17, 8)});
  join(cached.json.data(), {part(12, 4), "-", month_number, "-", part(5, 2), "T", part(17, 8)});
  return cached;
}

constexpr bool needs_escape(char letter) noexcept {
  return static_cast<unsigned char>(letter - ' ') > '~' - ' ' || letter == '"' || letter == '\\';
}

// It has no early exit, so that the compiler can look at many bytes at once.
bool is_plain(std::string_view text) noexcept {
  unsigned char found = 0;
  for (const char letter : text) found |= static_cast<unsigned char>(needs_escape(letter));
  return found == 0;
}

[[gnu::noinline]] void put_escaped(byte_buffer& out, std::string_view text, log_format format) {
  if (format == log_format::json) {
    const std::string quoted = nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
    return out.append(std::string_view(quoted).substr(1, quoted.size() - 2));
  }
  constexpr std::string_view digits = "0123456789ABCDEF";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const std::array escape = {'\\', 'x', digits[code / 16], digits[code % 16]};
    out.append(needs_escape(letter) ? std::string_view(escape.data(), escape.size()) : std::string_view(&letter, 1));
  }
}

void put(byte_buffer& out, std::string_view text, log_format format) {
  is_plain(text) ? out.append(text) : put_escaped(out, text, format);
}

// For a field that has no quotes around it, and so would end at a space.
void put_word(byte_buffer& out, std::string_view text) {
  for (std::size_t space = 0; (space = text.find(' ')) != std::string_view::npos; text.remove_prefix(space + 1)) {
    put(out, text.substr(0, space), log_format::text);
    out.append("\\x20");
  }
  put(out, text, log_format::text);
}

void put_number(byte_buffer& out, std::uint64_t number) {
  char* const start = out.prepare(longest_number);
  out.commit(static_cast<std::size_t>(std::to_chars(start, start + longest_number, number).ptr - start));
}

void put_seconds(byte_buffer& out, clock::duration time) {
  constexpr std::uint64_t million = 1'000'000;
  const auto microseconds = static_cast<std::uint64_t>(std::max<clock::rep>(time / std::chrono::microseconds(1), 0));
  put_number(out, microseconds / million);
  // The point takes the place of a leading 1, which has kept the zeros after it.
  put_number(out, million + (microseconds % million));
  out.data()[out.size() - 7] = '.';
}

struct logged_fields {
  explicit logged_fields(const headers& fields) noexcept {
    for (std::string_view rest = headers_access::wire(fields); !rest.empty();) {
      const std::string_view line = take_line(rest);
      note_first(line, "referer", referer);
      note_first(line, "user-agent", user_agent);
      note_first(line, "x-request-id", id);
    }
  }

  std::string_view referer;
  std::string_view user_agent;
  std::string_view id;
};

void put_text_front(byte_buffer& out, const request& incoming) {
  net::detail::ip_room room;
  const std::string_view client = net::detail::ip_text(client_of(incoming), room);
  out.append(client.empty() ? "-" : client);
  out.append(" - - [");
  const auto& time = present_time().text;
  out.append({time.data(), time.size()});
  out.append(" +0000] \"");
  out.append(incoming.method());  // a token
  out.append(" ");
  put(out, incoming.target(), log_format::text);
  out.append(" ");
  out.append(incoming.version());
  out.append("\" ");
}

void put_text_back(byte_buffer& out, const logged_fields& fields) {
  out.append(" \"");
  put(out, fields.referer.empty() ? "-" : fields.referer, log_format::text);
  out.append("\" \"");
  put(out, fields.user_agent.empty() ? "-" : fields.user_agent, log_format::text);
  out.append("\" ");
}

void put_json_member(byte_buffer& out, std::string_view opening, std::string_view text) {
  out.append(opening);
  put(out, text, log_format::json);
  out.append("\"");
}

void put_json_front(byte_buffer& out, const request& incoming) {
  const auto& time = present_time().json;
  out.append(R"({"time":")");
  out.append({time.data(), time.size()});
  const net::address& client = client_of(incoming);
  net::detail::ip_room room;
  const std::string_view ip = net::detail::ip_text(client, room);
  put_json_member(out, R"(Z","client":")", ip.empty() ? std::string_view(client.host()) : ip);
  put_json_member(out, R"(,"method":")", incoming.method());
  if (const std::string_view host = incoming.host(); !host.empty()) put_json_member(out, R"(,"host":")", host);
  put_json_member(out, R"(,"target":")", incoming.target());
  put_json_member(out, R"(,"version":")", incoming.version());
  out.append(R"(,"status":)");
}

void put_json_back(byte_buffer& out, const logged_fields& fields) {
  if (!fields.referer.empty()) put_json_member(out, R"(,"referer":")", fields.referer);
  if (!fields.user_agent.empty()) put_json_member(out, R"(,"user_agent":")", fields.user_agent);
  out.append(R"(,"seconds":)");
}

}  // namespace

access_line::access_line(const request& incoming, log_format format) : format_(format) {
  const logged_fields fields(incoming.headers());
  parts_.prepare(room_for_fixed_parts + incoming.target().size() + fields.referer.size() + fields.user_agent.size());
  format == log_format::text ? put_text_front(parts_, incoming) : put_json_front(parts_, incoming);
  front_end_ = parts_.size();
  format == log_format::text ? put_text_back(parts_, fields) : put_json_back(parts_, fields);
  back_end_ = parts_.size();
  if (!fields.id.empty()) put(parts_, fields.id, format_);
}

void access_line::note_response(const response& answer) {
  status_ = answer.status();
  note_id(headers_access::wire(answer.headers()));
}

void access_line::note_id(std::string_view lines) {
  std::string_view id;
  while (!lines.empty()) note_first(take_line(lines), "x-request-id", id);
  if (id.data() == nullptr) return;
  parts_.truncate(back_end_);
  put(parts_, id, format_);
}

void access_line::note_user(std::string_view name) {
  if (name.empty()) return;
  std::string_view rest = parts_.view();
  const bool is_text = format_ == log_format::text;
  const std::size_t place = is_text ? rest.find("- [") : rest.find(R"(,"method":")");
  byte_buffer named;
  named.prepare(rest.size() + name.size() + room_for_fixed_parts);
  named.append(rest.substr(0, place));
  rest.remove_prefix(is_text ? place + 1 : place);
  if (is_text) {
    put_word(named, name);
  } else {
    put_json_member(named, R"(,"user":")", name);
  }
  named.append(rest);
  front_end_ += named.size() - parts_.size();
  back_end_ += named.size() - parts_.size();
  parts_ = std::move(named);
}

byte_buffer access_line::finish(std::uint64_t body_bytes, bool is_complete) const {
  const std::string_view parts = parts_.view();
  const std::string_view id = parts.substr(back_end_);
  byte_buffer line;
  line.prepare(parts.size() + room_for_fixed_parts);
  line.append(parts.substr(0, front_end_));
  put_number(line, static_cast<std::uint64_t>(status_));
  format_ == log_format::text ? line.append(" ") : line.append(R"(,"bytes":)");
  put_number(line, body_bytes);
  line.append(parts.substr(front_end_, back_end_ - front_end_));
  put_seconds(line, clock::now() - began_);
  if (format_ == log_format::text) {
    line.append(" \"");
    line.append(id.empty() ? "-" : id);
    line.append("\"\n");
    return line;
  }
  if (!id.empty()) {
    line.append(R"(,"request_id":")");
    line.append(id);
    line.append("\"");
  }
  line.append(is_complete ? ",\"complete\":true}\n" : ",\"complete\":false}\n");
  return line;
}

}  // namespace xf::http::detail
