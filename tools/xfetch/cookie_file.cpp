#include "cookie_file.hpp"

#include <strings.h>

#include <charconv>
#include <ctime>
#include <filesystem>
#include <stdexcept>

#include "input.hpp"
#include "text.hpp"

namespace xfetch {
namespace {

bool truth_of(const std::string& word) {
  if (::strcasecmp(word.c_str(), "TRUE") == 0) return true;
  if (::strcasecmp(word.c_str(), "FALSE") == 0) return false;
  throw std::invalid_argument('"' + word + "\" is neither TRUE nor FALSE");
}

// Python leaves the time of a session's cookie empty, and browsers' exports give a fraction.
std::string lifetime_of(const std::string& expiry) {
  if (expiry.empty()) return "";
  double seconds = 0;
  const char* const end = expiry.data() + expiry.size();
  if (std::from_chars(expiry.data(), end, seconds, std::chars_format::fixed).ptr != end || !(seconds >= 0)) {
    throw std::invalid_argument('"' + expiry + "\" is not a time in seconds since 1970");
  }
  const auto whole = static_cast<long long>(std::min(seconds, 1e18));
  return whole == 0 ? "" : "; Max-Age=" + std::to_string(whole - std::time(nullptr));
}

void load_cookie(const xf::http::cookie_jar& jar, std::string_view line) {
  constexpr std::string_view http_only = "#HttpOnly_";
  if (line.starts_with(http_only)) line.remove_prefix(http_only.size());
  if (line.starts_with('#')) return;
  if (split(line, '\t').size() < 6) {
    throw std::invalid_argument("it is not DOMAIN SUBDOMAINS PATH SECURE EXPIRY NAME VALUE, with tabs between them");
  }
  if (line.find(';') != std::string_view::npos) throw std::invalid_argument("a cookie cannot hold a semicolon");
  if (line.starts_with('.')) line.remove_prefix(1);
  const std::string domain = cut(line, '\t');
  std::string attributes = truth_of(cut(line, '\t')) ? "; Domain=" + domain : "";
  attributes += "; Path=" + cut(line, '\t');
  if (truth_of(cut(line, '\t'))) attributes += "; Secure";
  attributes += lifetime_of(cut(line, '\t'));
  const std::string name = cut(line, '\t');
  // Only an IPv6 address has several colons. Some tools write a port after the host.
  const bool needs_brackets = std::ranges::count(domain, ':') > 1 && !domain.starts_with('[');
  const std::string source = "https://" + (needs_brackets ? '[' + domain + ']' : domain);
  // Browsers export cookies that have no name, which RFC 6265 has a client ignore.
  if (!name.empty() && !jar.store(source, name + '=' + std::string(line) + attributes)) {
    throw std::invalid_argument(
        "the cookie is too long, holds a control character, or does not fit its domain or prefix");
  }
}

}  // namespace

void load_cookies(const xf::http::cookie_jar& jar, const std::string& path) {
  if (path != "-" && !std::filesystem::exists(path)) return;
  for_each_line(path, [&jar](std::string_view line) { load_cookie(jar, line); });
}

}  // namespace xfetch
