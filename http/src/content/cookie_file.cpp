#include "http/src/content/cookie_file.hpp"

#include <algorithm>
#include <charconv>

#include <xfuture/core/error.hpp>

#include "http/src/content/text_file.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::detail {
namespace {

constexpr std::string_view http_only_mark = "#HttpOnly_";

[[noreturn]] void refuse_cookie_line(std::string_view fault) { throw exception(error_kind::argument, "", fault); }

// In a line whose columns have slipped, the word may be a cookie's value. So only a short one is shown.
std::string shown_column(std::string_view word, const char* role) {
  return word.size() <= 12 ? '"' + std::string(word) + '"' : role;
}

bool truth_of_column(std::string_view word) {
  if (equals_ignoring_case(word, "true")) return true;
  if (equals_ignoring_case(word, "false")) return false;
  refuse_cookie_line(shown_column(word, "the second or the fourth column") + " is neither TRUE nor FALSE");
}

// Python leaves the time of a session's cookie empty. Browsers' exports give it as -1, and others with a fraction.
std::int64_t time_of_column(std::string_view word) {
  if (word.empty() || word == "-1") return 0;
  double moment = 0;
  const auto [end, fault] = std::from_chars(word.data(), word.data() + word.size(), moment, std::chars_format::fixed);
  if (fault != std::errc() || end != word.data() + word.size() || !(moment >= 0)) {
    refuse_cookie_line(shown_column(word, "the expiry") + " is not a time in seconds since 1970");
  }
  return static_cast<std::int64_t>(std::min(moment, 1e18));
}

// Only an IPv6 address has several colons. Some tools write a port after the host.
url source_of_column(std::string_view domain) {
  if (domain.starts_with('.')) domain.remove_prefix(1);
  const bool needs_brackets = std::ranges::count(domain, ':') > 1 && !domain.starts_with('[');
  return url::parse("https://" + (needs_brackets ? '[' + std::string(domain) + ']' : std::string(domain)));
}

void read_cookie_line(std::string_view line, std::vector<filed_cookie>& found) {
  stored_cookie cookie;
  cookie.http_only = line.starts_with(http_only_mark);
  if (cookie.http_only) line.remove_prefix(http_only_mark.size());
  if (line.empty() || line.starts_with('#')) return;
  if (std::ranges::count(line, '\t') < 5) {
    refuse_cookie_line(line.starts_with('[') || line.starts_with('{')
                           ? "it is JSON; export the cookies in Netscape's format"
                           : "it is not DOMAIN SUBDOMAINS PATH SECURE EXPIRY NAME VALUE, with tabs between them");
  }
  if (span_of<char_class::text>(line) != line.size()) refuse_cookie_line("it holds a control character");
  const auto column = [&line] { return trim(take_until(line, '\t')); };
  const url source = source_of_column(column());
  if (truth_of_column(column())) cookie.domain = source.host();
  if (const std::string_view path = column(); path.starts_with('/')) cookie.path = path;
  cookie.secure = truth_of_column(column());
  if (const std::int64_t moment = time_of_column(column()); moment != 0) cookie.live_until(moment);
  if (line.find(';') != std::string_view::npos) refuse_cookie_line("a cookie cannot hold a semicolon");
  cookie.name = column();
  cookie.value = trim(line);
  // Browsers export cookies that have no name, which RFC 6265 has a client ignore.
  if (cookie.name.empty()) return;
  if (!cookie.settle(source)) refuse_cookie_line("the cookie is too long, or does not fit its domain or prefix");
  found.push_back({site_of(source), std::move(cookie)});
}

}  // namespace

std::vector<filed_cookie> read_cookie_file(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw exception(error_kind::argument, "", "it holds a NUL; if it is UTF-16, save it as UTF-8");
  }
  std::vector<filed_cookie> found;
  for (std::size_t number = 1; !text.empty(); ++number) {
    try {
      read_cookie_line(take_line_of_file(text), found);
    } catch (const exception& refusal) {
      throw exception(error_kind::argument, "line " + std::to_string(number), refusal.what());
    }
  }
  return found;
}

// With a tab, a server could write the later columns itself.
std::string cookie_file_line(const stored_cookie& cookie) {
  if ((cookie.name + cookie.path).find('\t') != std::string::npos) return {};
  return std::string(cookie.http_only ? http_only_mark : "") + (cookie.host_only ? "" : ".") + cookie.domain +
         (cookie.host_only ? "\tFALSE\t" : "\tTRUE\t") + cookie.path + (cookie.secure ? "\tTRUE\t" : "\tFALSE\t") +
         std::to_string(cookie.unix_expiry) + '\t' + cookie.name + '\t' + cookie.value + '\n';
}

}  // namespace xf::http::detail
