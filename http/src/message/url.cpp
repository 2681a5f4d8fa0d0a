#include "http/internal/url.hpp"

#include <arpa/inet.h>
#include <idn2.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <new>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/http/client.hpp>

#include "http/internal/base64.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/escape.hpp"
#include "http/src/message/percent.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/target.hpp"

namespace xf::http {
namespace {

std::string basic_field(std::string_view user, std::string_view password) {
  return "Basic " + detail::to_base64(std::string(user).append(":").append(password));
}

}  // namespace

std::string basic_credentials(std::string_view user, std::string_view password) {
  if (user.find(':') != std::string_view::npos)
    throw exception(error_kind::argument, "basic_credentials", "the user holds a colon");
  return basic_field(user, password);
}

std::string resolve_url(std::string_view page, std::string_view link) {
  return detail::url::parse(page).follow(link).text().text();
}

namespace detail {
namespace {

using xf::detail::byte_buffer;

constexpr std::size_t longest_host = 253;
constexpr std::size_t longest_written_host = 12 * longest_host;  // each letter may be four escaped bytes
constexpr std::size_t longest_url = std::size_t{1} << 20;

// Empty if `text` is a relative reference.
std::string_view scheme_of(std::string_view text) noexcept {
  const auto* const end = std::find_if_not(
      text.begin(), text.end(), [](char c) { return is_letter(c) || is_digit(c) || c == '+' || c == '-' || c == '.'; });
  const bool found = end != text.end() && *end == ':' && is_letter(text.front());
  return found ? std::string_view(text.begin(), end) : std::string_view();
}

// Removes the scheme and its slashes, and returns whether it is a secure one.
bool take_url_scheme(std::string_view& text) {
  for (const std::string_view start : {"http://", "https://", "ws://", "wss://"}) {
    if (!equals_ignoring_case(text.substr(0, start.size()), start)) continue;
    text.remove_prefix(start.size());
    return start == "https://" || start == "wss://";
  }
  const std::string_view scheme = scheme_of(text);
  if (scheme.empty() || text.substr(scheme.size(), 3) != "://")
    refuse_url("it does not start with http:// or https://");
  refuse_url("the scheme \"" + std::string(scheme.substr(0, 32)) + "\" is neither http nor https");
}

bool is_outside_ascii(char c) noexcept { return static_cast<unsigned char>(c) > 0x7f; }

[[noreturn]] void refuse_host() { refuse_url("the host is malformed, or the port is not a number from 1 to 65535"); }

// By the mapping that browsers use. As in curl, the older rules get a second try, since only they allow symbols.
std::string in_punycode(const std::string& name) {
  char* made = nullptr;
  int outcome = idn2_to_ascii_8z(name.c_str(), &made, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
  if (outcome == IDN2_DISALLOWED) outcome = idn2_to_ascii_8z(name.c_str(), &made, IDN2_NFC_INPUT | IDN2_TRANSITIONAL);
  const std::unique_ptr<char, decltype(&idn2_free)> owned(made, idn2_free);
  if (outcome == IDN2_MALLOC) throw std::bad_alloc();
  if (outcome != IDN2_OK) refuse_url(std::string("the host is no international name: ") + idn2_strerror(outcome));
  return made;
}

// For a name with escapes, or with letters outside ASCII. Either may turn into a character that would end the host.
std::string ascii_name(std::string_view written) {
  if (written.size() > longest_written_host) refuse_url("the host is longer than 253 bytes");
  std::string name = percent_decode(written);
  if (name.find('\0') != std::string::npos) refuse_host();
  if (std::ranges::any_of(name, is_outside_ascii)) name = in_punycode(name);
  if (name.empty() || span_of<char_class::host>(name) != name.size() || name.find('%') != std::string::npos) {
    refuse_host();
  }
  return name;
}

// As RFC 3986 does in section 5.2.4. `path` starts with a slash.
std::string without_dot_segments(std::string_view path) {
  std::string kept;
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/', 1));
    path.remove_prefix(segment.size());
    if (segment == "/.." && !kept.empty()) kept.resize(kept.rfind('/'));
    if (segment != "/." && segment != "/..") {
      kept += segment;
    } else if (path.empty()) {
      kept += '/';
    }
  }
  return kept;
}

bool has_dot_segment(std::string_view path) noexcept {
  for (std::size_t at = path.find("/."); at != std::string_view::npos; at = path.find("/.", at + 1)) {
    const std::string_view start = path.substr(at + 1, 3);
    if (start == "." || start == ".." || start.starts_with("./") || start == "../") return true;
  }
  return false;
}

bool stands_unescaped(char c) noexcept { return c > ' ' && c < 0x7f && c != '"' && c != '<' && c != '>'; }

void append_target(byte_buffer& text, std::string_view target, url::spelling how) {
  if (target.size() > longest_url) refuse_url("it is longer than 1 MiB");
  if (!is_all<char_class::text>(target)) refuse_url("it holds a control character");
  if (how == url::spelling::exact) return text.append(target);
  target = target.substr(0, target.find('#'));
  const std::string_view path = target.substr(0, target.find('?'));
  const auto append = [&text](std::string_view part) {
    std::ranges::all_of(part, stands_unescaped) ? text.append(part) : text.append(escape(part, stands_unescaped));
  };
  if (!has_dot_segment(path)) return append(target);
  append(without_dot_segments(path));
  append(target.substr(path.size()));
}

}  // namespace

void refuse_url(std::string_view fault) { throw exception(error_kind::argument, "bad URL", fault); }

std::string ip_octets(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const bool is_ipv6 = text.find(':') != std::string_view::npos;
  std::string octets(is_ipv6 ? 16 : 4, '\0');
  const std::string without_zone(take_until(text, '%'));
  return ::inet_pton(is_ipv6 ? AF_INET6 : AF_INET, without_zone.c_str(), octets.data()) == 1 ? octets : "";
}

std::pair<std::string, std::string> split_userinfo(std::string_view userinfo) {
  std::string user = percent_decode(take_until(userinfo, ':'));
  std::string password = percent_decode(userinfo);
  if (user.find('\0') != std::string::npos || password.find('\0') != std::string::npos) {
    refuse_url("the user or the password holds a NUL");
  }
  return {std::move(user), std::move(password)};
}

std::string_view without_outer_space(std::string_view text) noexcept {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

url url::parse(std::string_view text, spelling how) {
  if (text.size() > longest_url) refuse_url("it is longer than 1 MiB");
  if (how == spelling::tidy) text = without_outer_space(text);
  url made;
  made.secure_ = take_url_scheme(text);
  std::string_view authority(text.begin(),
                             std::ranges::find_if(text, [](char c) { return c == '/' || c == '?' || c == '#'; }));
  text.remove_prefix(authority.size());
  if (authority.find('@') != std::string_view::npos) {
    const std::size_t at = authority.rfind('@');
    // A browser would end the host at the backslash, so the two would disagree on where the URL leads.
    if (authority.find('\\') != std::string_view::npos) refuse_url("the user or the password holds a backslash");
    const auto [user, password] = split_userinfo(authority.substr(0, at));
    made.credentials_ = basic_field(user, password);
    authority.remove_prefix(at + 1);
  }
  if (authority.empty() || authority.front() == ':') refuse_url("it has no host");
  std::string converted;
  if (const std::string_view name = authority.substr(0, authority.find(':'));
      name.front() != '[' && std::ranges::any_of(name, [](char c) { return c == '%' || is_outside_ascii(c); })) {
    converted = ascii_name(name).append(authority.substr(name.size()));
    authority = converted;
  }
  if (!is_authority(authority)) refuse_host();

  const std::string_view host =
      authority.substr(0, authority.front() == '[' ? authority.find(']') + 1 : authority.find(':'));
  const std::uint16_t usual_port = made.secure_ ? 443 : 80;
  const std::string_view port = authority.substr(std::min(host.size() + 1, authority.size()));
  made.port_ = static_cast<std::uint16_t>(parse_decimal(port).value_or(usual_port));
  if (made.port_ == 0) refuse_url("the port is not a number from 1 to 65535");
  if (host.size() > longest_host + 1) refuse_url("the host is longer than 253 bytes");
  made.host_size_ = static_cast<std::uint16_t>(host.size());

  byte_buffer whole;
  char* const start = whole.prepare(host.size() + text.size() + 16);
  char* end = std::ranges::copy(std::string_view(made.secure_ ? "https://" : "http://"), start).out;
  end = std::ranges::transform(host, end, to_lower).out;
  if (made.port_ != usual_port) {
    *end++ = ':';
    end = std::to_chars(end, end + 5, made.port_).ptr;
  }
  made.origin_size_ = static_cast<std::uint16_t>(end - start);
  if (!text.starts_with('/')) *end++ = '/';
  whole.commit(static_cast<std::size_t>(end - start));
  append_target(whole, text, how);
  made.text_ = whole.take();
  return made;
}

url url::follow(std::string_view link) const {
  std::string unbroken(without_outer_space(link));
  std::erase_if(unbroken, [](char c) { return c == '\t' || c == '\r' || c == '\n'; });
  const std::string_view reference = unbroken;
  if (!scheme_of(reference).empty()) return parse(reference);
  if (reference.starts_with("//")) return parse((secure_ ? "https:" : "http:") + std::string(reference));
  if (reference.empty() || reference.front() == '#') return *this;
  if (reference.front() == '/') return with_target({}, reference, spelling::tidy);
  const std::string_view kept = reference.front() == '?' ? path() : path().substr(0, path().rfind('/') + 1);
  return with_target({}, std::string(kept).append(reference), spelling::tidy);
}

url url::below(std::string_view target, spelling how) const {
  if (target == "*" || is_authority(target, port_rule::required)) return with_target({}, target, spelling::exact);
  if (!target.starts_with('/')) refuse_url("it starts with none of /, http:// and https://");
  return with_target(path().substr(0, path().size() - (path().ends_with('/') ? 1 : 0)), target, how);
}

url url::with_target(std::string_view prefix, std::string_view rest, spelling how) const {
  byte_buffer whole;
  whole.prepare(origin_size_ + prefix.size() + rest.size());
  whole.append(origin());
  whole.append(prefix);
  append_target(whole, rest, how);
  url made = *this;
  made.text_ = whole.take();
  return made;
}

std::string_view url::host() const noexcept {
  const std::string_view written = bracketed_host();
  return written.starts_with('[') ? written.substr(1, written.find_first_of("%]") - 1) : written;
}

bool url::host_is_address() const noexcept {
  return bracketed_host().starts_with('[') || host().find_first_not_of("0123456789.") == std::string_view::npos;
}

bool url::host_is_loopback() const {
  std::string_view name = host();
  if (host_is_address()) {
    const std::string octets = ip_octets(name);
    return octets.size() == 4 ? octets.front() == 127 : octets == ip_octets("::1");
  }
  if (name.ends_with('.')) name.remove_suffix(1);
  return name == "localhost" || name.ends_with(".localhost");
}

std::string url::host_and_port() const {
  std::string written(bracketed_host());
  if (const std::size_t zone = written.find("%25"); zone != std::string::npos) written.erase(zone + 1, 2);
  if (written == "unix") written += '.';  // or a link could name a Unix socket
  return written + ':' + std::to_string(port_);
}

}  // namespace detail
}  // namespace xf::http
