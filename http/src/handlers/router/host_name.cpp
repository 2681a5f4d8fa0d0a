#include "http/src/handlers/router/host_name.hpp"

#include <algorithm>

#include <xfuture/http/router.hpp>

#include "http/internal/status_error.hpp"
#include "http/internal/url.hpp"
#include "http/src/message/escape.hpp"
#include "net/internal/address_text.hpp"

namespace xf::http {
namespace detail {
namespace {

bool has_plain_labels(std::string_view name) noexcept {
  char before = '.';
  for (const char letter : name) {
    if (letter == '.' ? before == '.' : !is_letter(letter) && !is_digit(letter) && letter != '-' && letter != '_') {
      return false;
    }
    before = letter;
  }
  return before != '.';
}

// Browsers and many libraries then read the whole as an address: "0x7f.1" and "2130706433" are both 127.0.0.1.
bool ends_in_a_number(std::string_view name) noexcept {
  const std::string_view last = name.substr(name.rfind('.') + 1);
  if (last.starts_with("0x")) return std::ranges::all_of(last.substr(2), [](char c) { return hex_value(c) >= 0; });
  return std::ranges::all_of(last, is_digit);
}

}  // namespace

std::string_view port_part(std::string_view authority) noexcept {
  const std::size_t colon = authority.find_last_not_of("0123456789");
  return colon != std::string_view::npos && authority[colon] == ':' ? authority.substr(colon) : std::string_view();
}

host_name::host_name(std::string_view authority) {
  if (authority.empty()) return;
  authority.remove_suffix(port_part(authority).size());
  if (authority.starts_with('[')) {
    take_ipv6(authority);
    return;
  }
  if (authority.ends_with('.')) authority.remove_suffix(1);
  text_.append(authority);
  std::transform(text_.data(), text_.data() + text_.size(), text_.data(), to_lower);
  is_ambiguous_ = !has_plain_labels(text()) || (ends_in_a_number(text()) && !net::detail::parse_ip(text()));
}

void host_name::take_ipv6(std::string_view authority) {
  const std::string_view digits = authority.substr(1, authority.find_first_of("%]") - 1);
  const std::optional<net::address> ip = authority.ends_with(']') ? net::detail::parse_ip(digits) : std::nullopt;
  if (!ip) {
    is_ambiguous_ = true;
    return text_.append(authority);
  }
  net::detail::ip_room room;
  const bool needs_brackets = ip->family() == net::address_family::ipv6;
  text_.append(needs_brackets ? "[" : "");
  text_.append(net::detail::ip_text(*ip, room));
  text_.append(needs_brackets ? "]" : "");
}

response ambiguous_host() { return plain_answer(400, "the host is not a plain name or address"); }

}  // namespace detail

std::string canonical_host(std::string_view written) {
  const auto refuse_if = [](bool condition, std::string_view fault) {
    if (condition) throw exception(error_kind::argument, "a route's host", fault);
  };
  const bool is_wildcard = written.starts_with("*.");
  const std::string_view name = written.substr(is_wildcard ? 2 : 0);
  refuse_if(name.empty(), "it is empty");
  refuse_if(written == "*", "a star alone is no host: a route without hosts takes them all");
  refuse_if(name.find('*') != std::string_view::npos, R"(a star can only be the first label, as in "*.shop.test")");
  refuse_if(name.find_first_of("/?#@\\") != std::string_view::npos, "give the name alone, and not a URL");
  refuse_if(name.find_first_of(" \t,") != std::string_view::npos,
            "it has a space or a comma: list each name by itself");
  refuse_if(!name.starts_with('[') && std::ranges::count(name, ':') > 1, "an IPv6 address needs brackets");
  refuse_if(!detail::port_part(name).empty(), "it has a port, which routes do not match: name a listener instead");
  refuse_if(name.starts_with('.'), R"(it starts with a dot: list the name itself, and "*." before it)");

  const bool is_ascii = std::ranges::all_of(name, [](unsigned char code) { return code < 0x80; });
  const detail::url in_ascii = is_ascii ? detail::url() : detail::url::parse("http://" + std::string(name));
  const detail::host_name host(is_ascii ? name : in_ascii.authority());
  refuse_if(host.is_ambiguous(), "it is neither a plain name nor an address");
  refuse_if(is_wildcard && net::detail::parse_ip(host.text()), "an address has no names below it");
  return std::string(is_wildcard ? "*." : "").append(host.text());
}

}  // namespace xf::http
