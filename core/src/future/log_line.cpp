#include "core/src/future/log_line.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "core/internal/utf8.hpp"

namespace xf::detail {
namespace {

constexpr std::size_t longest_field_name = 64;
constexpr std::size_t room_for_a_short_field = 48;  // what surrounds its name, and any number
constexpr std::size_t room_for_the_mark = sizeof R"(","truncated":true})";
constexpr std::size_t room_for_the_trace = sizeof R"(,"request_id":"","trace_id":"","span_id":"")" + 32 + 16;

constexpr auto own_field_names =
    std::to_array<std::string_view>({"time", "level", "message", "request_id", "trace_id", "span_id", "truncated"});

constexpr bool is_control(unsigned char code) noexcept { return code < 0x20 || code == 0x7f; }

// U+0080 to U+009F, which terminals obey as they do an escape, and among which is a line break.
constexpr bool is_high_control(std::string_view character) noexcept {
  return character.size() == 2 && character[0] == '\xc2' && static_cast<unsigned char>(character[1]) < 0xa0;
}

// Whether it would end an unquoted name or value.
constexpr bool is_separator(char letter) noexcept {
  return is_control(static_cast<unsigned char>(letter)) || letter == ' ' || letter == '"' || letter == '=' ||
         letter == '\\';
}

}  // namespace

std::string_view log_line::name_of(log_level level) noexcept {
  switch (level) {
    case log_level::debug: return "debug";
    case log_level::info: return "info";
    case log_level::warning: return "warning";
    default: return "error";
  }
}

log_line::log_line(const log_entry& entry, log_format format) noexcept : is_json_(format == log_format::json) {
  const current_span* const owner = entry.owner;
  const std::size_t end =
      longest - room_for_the_mark - (owner != nullptr ? room_for_the_trace + owner->request_id().size() : 0);
  // A long part leaves some room for each field that follows it, but keeps at least half of what is there.
  const auto end_before = [&](std::size_t fields_left) {
    return end - std::min(fields_left * 2 * room_for_a_short_field, (end - std::min(end, size_)) / 2);
  };

  if (is_json_) {
    put(R"({"time":")");
    put_time();
    put(R"(","level":")");
    put(name_of(entry.level));
    put(R"(","message":")");
  }
  const std::size_t message_end = end_before(entry.fields.size());
  put_escaped(entry.subject, style::message, message_end);
  if (!entry.detail.empty()) put_escaped(": ", style::message, message_end);
  put_escaped(entry.detail, style::message, message_end);
  if (is_json_) put("\"");

  std::size_t left = entry.fields.size();
  for (const log_field& each : entry.fields) put_field(each, end_before(--left));

  if (was_cut_) put(is_json_ ? R"(,"truncated":true)" : " truncated=true");
  if (owner != nullptr) {
    for (const auto& [name, id] :
         {std::pair("request_id", owner->request_id()), std::pair("trace_id", owner->context.trace_id()),
          std::pair("span_id", owner->context.span_id())}) {
      if (id.empty()) continue;
      put_name("", name);
      put_text(id, longest);
    }
  }
  if (is_json_) put("}");
}

void log_line::put(std::string_view plain) noexcept { size_ += plain.copy(text_.data() + size_, longest - size_); }

void log_line::put_escaped(std::string_view text, style how, std::size_t end) noexcept {
  while (!text.empty()) {
    const std::size_t size = first_character_size(text);
    const char letter = text.front();
    const auto code = static_cast<unsigned char>(letter);
    std::string_view written = text.substr(0, std::max<std::size_t>(size, 1));
    text.remove_prefix(written.size());

    std::array<char, sizeof R"(\xc2\x80)"> escape{};
    if (!is_json_ && how == style::name && is_separator(letter)) {
      written = "_";
    } else if (is_json_ && size == 0) {
      written = replacement_character;
    } else if (is_high_control(written)) {
      std::snprintf(escape.data(), escape.size(), is_json_ ? "\\u%04x" : "\\xc2\\x%02x",
                    static_cast<unsigned char>(written[1]));
      written = escape.data();
    } else if (is_control(code) || size == 0) {
      std::snprintf(escape.data(), escape.size(), is_json_ ? "\\u%04x" : "\\x%02x", code);
      written = escape.data();
    } else if ((letter == '"' || letter == '\\') && (is_json_ || how == style::quoted)) {
      written = letter == '"' ? R"(\")" : R"(\\)";
    }
    if (size_ + written.size() > end) {
      was_cut_ = true;
      return;
    }
    put(written);
  }
}

void log_line::put_time() noexcept {
  using namespace std::chrono;
  const auto now = floor<milliseconds>(system_clock::now());
  const auto today = floor<days>(now);
  const year_month_day date(today);
  const auto passed = static_cast<int>((now - today).count());
  std::array<char, 64> written{};
  std::snprintf(written.data(), written.size(), "%04d-%02u-%02uT%02d:%02d:%02d.%03dZ", static_cast<int>(date.year()),
                static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), passed / 3'600'000,
                passed / 60'000 % 60, passed / 1000 % 60, passed % 1000);
  put(written.data());
}

void log_line::put_name(std::string_view prefix, std::string_view name) noexcept {
  put(is_json_ ? ",\"" : " ");
  put(prefix);
  put_escaped(name, style::name, size_ + std::min(longest_field_name, 2 * name.size()));
  put(is_json_ ? "\":" : "=");
}

void log_line::put_text(std::string_view text, std::size_t end) noexcept {
  const bool needs_quotes = is_json_ || text.empty() || std::ranges::any_of(text, is_separator);
  if (needs_quotes) put("\"");
  put_escaped(text, style::quoted, end - 1);
  if (needs_quotes) put("\"");
}

void log_line::put_field(const log_field& field, std::size_t end) noexcept {
  if (size_ + std::min(longest_field_name, 2 * field.name_.size()) + room_for_a_short_field > end) {
    was_cut_ = true;
    return;
  }
  const auto as_written = [this](char letter) { return !is_json_ && is_separator(letter) ? '_' : letter; };
  const auto is_written_as = [&](std::string_view own) { return std::ranges::equal(field.name_, own, {}, as_written); };
  const bool is_taken = field.name_.empty() || std::ranges::any_of(own_field_names, is_written_as);
  put_name(is_taken ? "_" : "", field.name_);

  std::array<char, 32> digits{};
  const auto printed = [&](auto number) {
    return std::string_view(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  };
  switch (field.type_) {
    case log_field::type::text: return put_text(field.text_, end);
    case log_field::type::boolean: return put(field.whole_ != 0 ? "true" : "false");
    case log_field::type::integer: return put(printed(static_cast<std::int64_t>(field.whole_)));
    case log_field::type::unsigned_integer: return put(printed(field.whole_));
    case log_field::type::real:
      // JSON has no number for infinity.
      return std::isfinite(field.real_) ? put(printed(field.real_)) : put_text(printed(field.real_), end);
  }
}

}  // namespace xf::detail
