#include "http/src/handlers/router/path_readings.hpp"

#include <algorithm>
#include <array>
#include <locale>

#include "http/src/message/ascii.hpp"
#include "http/src/message/segments.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t most_readings = 128;
constexpr std::size_t most_bytes_of_readings = std::size_t{256} * 1024;

// What the escape at the start of `text` stands for, or NUL if there is none.
char escaped_byte(std::string_view text) noexcept {
  if (text.size() < 3 || text[0] != '%' || hex_value(text[1]) < 0 || hex_value(text[2]) < 0) return '\0';
  return static_cast<char>((hex_value(text[1]) * 16) + hex_value(text[2]));
}

// Other escapes make no difference, since the router decodes them too.
bool has_one_reading(std::string_view path) noexcept {
  while (!path.empty()) {
    const std::string_view segment = take_segment(path);
    if (segment == "." || segment == ".." || (segment.empty() && !path.empty())) return false;
    for (std::size_t at = 0; at < segment.size(); ++at) {
      const char letter = segment[at] == '%' ? escaped_byte(segment.substr(at)) : segment[at];
      if (letter == '\\' || letter == ';') return false;
      if (segment[at] == '%' && (letter == '/' || letter == '.' || letter == '%')) return false;
    }
  }
  return true;
}

template <bool Slashes>
std::string with_escapes_decoded(std::string_view path) {
  std::string read;
  while (!path.empty()) {
    const char meant = escaped_byte(path);
    const bool decodes = meant != '\0' && (meant == '/') == Slashes;
    read += decodes ? meant : path.front();
    path.remove_prefix(decodes ? 3 : 1);
  }
  return read;
}

std::string with_backslashes_turned(std::string_view path) {
  std::string read(path);
  std::ranges::replace(read, '\\', '/');
  return read;
}

std::string with_slashes_merged(std::string_view path) {
  std::string read(path);
  const auto both_slashes = [](char left, char right) { return left == '/' && right == '/'; };
  read.erase(std::unique(read.begin(), read.end(), both_slashes), read.end());
  return read;
}

std::string without_parameters(std::string_view path) {
  std::string read;
  while (!path.empty()) {
    const std::string_view segment = take_segment(path);
    read.append("/").append(segment.substr(0, segment.find(';')));
  }
  return read;
}

// Empty if it climbs above its start.
std::string with_dots_resolved(std::string_view path) {
  std::string read;
  while (!path.empty()) {
    const std::string_view segment = take_segment(path);
    if (segment == "..") {
      if (read.empty()) return read;
      read.erase(read.rfind('/'));
    }
    if (segment != "." && segment != "..") {
      read.append("/").append(segment);
    } else if (path.empty()) {
      read += '/';
    }
  }
  return read;
}

constexpr std::array reading_steps = {with_escapes_decoded<false>, with_escapes_decoded<true>, with_backslashes_turned,
                                      with_slashes_merged,         without_parameters,         with_dots_resolved};

// Upper case first, since some letters have two small forms. Nothing if it is not UTF-8.
std::optional<std::string> fold_unicode(std::string_view text) {
  static const std::locale unicode("C.UTF-8");
  const auto& coding = std::use_facet<std::codecvt<wchar_t, char, std::mbstate_t>>(unicode);
  std::mbstate_t state{};
  std::wstring wide(text.size(), L'\0');
  const char* taken = nullptr;
  wchar_t* end = nullptr;
  if (coding.in(state, text.data(), text.data() + text.size(), taken, wide.data(), wide.data() + wide.size(), end) !=
      std::codecvt_base::ok) {
    return std::nullopt;
  }
  const auto& letters = std::use_facet<std::ctype<wchar_t>>(unicode);
  letters.toupper(wide.data(), end);
  letters.tolower(wide.data(), end);

  std::string folded(wide.size() * 4, '\0');
  const wchar_t* written = nullptr;
  char* last = nullptr;
  coding.out(state, wide.data(), end, written, folded.data(), folded.data() + folded.size(), last);
  folded.resize(static_cast<std::size_t>(last - folded.data()));
  return folded;
}

}  // namespace

std::optional<std::vector<std::string>> other_readings(std::string_view raw_path) {
  std::vector<std::string> all;
  if (has_one_reading(raw_path)) return all;
  const std::size_t most = std::min(most_readings, std::max<std::size_t>(most_bytes_of_readings / raw_path.size(), 8));
  all.emplace_back(raw_path);
  for (std::size_t index = 0; index < all.size(); ++index) {
    for (const auto step : reading_steps) {
      std::string read = step(all[index]);
      if (read.empty()) return std::nullopt;
      if (std::ranges::find(all, read) == all.end()) all.push_back(std::move(read));
    }
    if (all.size() > most) return std::nullopt;
  }
  all.erase(all.begin());
  return all;
}

xf::detail::byte_buffer fold_case(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char code) { return code < 0x80; });
  const std::optional<std::string> unicode = is_ascii ? std::nullopt : fold_unicode(text);
  xf::detail::byte_buffer folded;
  folded.append(unicode ? *unicode : text);
  std::transform(folded.data(), folded.data() + folded.size(), folded.data(), to_lower);
  return folded;
}

}  // namespace xf::http::detail
