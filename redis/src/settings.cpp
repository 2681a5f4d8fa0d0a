#include "redis/src/settings.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include <xfuture/net/address.hpp>

namespace xf::redis::detail {
namespace {

constexpr std::size_t largest_size = std::size_t{1} << 30;

void require_setting(bool condition, std::string_view fault) {
  if (!condition) throw exception(error_kind::argument, "Redis client", fault);
}

template <class Number>
std::optional<Number> whole_number(std::string_view digits, int base = 10) noexcept {
  Number value = 0;
  const auto [end, fault] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  return fault == std::errc() && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
}

bool is_literal_address(std::string_view text) {
  try {
    net::address::parse(text);
    return true;
  } catch (const exception&) {
    return false;
  }
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t sign = 0; (sign = text.find('%')) != std::string_view::npos; text.remove_prefix(sign + 3)) {
    const std::optional<std::uint8_t> code = whole_number<std::uint8_t>(text.substr(sign + 1, 2), 16);
    require_setting(code && sign + 3 <= text.size(), "a % in the URL is not followed by two hexadecimal digits");
    decoded.append(text.substr(0, sign)).push_back(static_cast<char>(*code));
  }
  return decoded.append(text);
}

// The last @ ends them, so that no part of a password that was not encoded is taken for the host, and shown.
std::string_view take_credentials(std::string_view rest, settings& into) {
  const std::size_t end = rest.rfind('@');
  if (end == std::string_view::npos) return rest;
  const std::string_view both = rest.substr(0, end);
  const std::size_t colon = both.find(':');
  // A single word is the password, as it is to redis-cli, unless the options have that.
  const bool has_user = colon != std::string_view::npos || !into.password.empty();
  if (has_user && into.username.empty()) into.username = percent_decoded(both.substr(0, colon));
  if (into.password.empty()) into.password = percent_decoded(has_user ? both.substr(colon + 1) : both);
  return rest.substr(end + 1);
}

void read_database(std::string_view digits, settings& into) {
  const std::optional<std::uint32_t> index = whole_number<std::uint32_t>(digits);
  require_setting(index.has_value(), "the URL's database is not a number");
  into.database = *index;
}

void read_unix_url(std::string_view rest, settings& into) {
  if (!rest.starts_with('/')) rest = take_credentials(rest, into);
  require_setting(rest.starts_with('/'), "the URL's path is not absolute");
  if (const std::size_t query = rest.find('?'); query != std::string_view::npos) {
    require_setting(rest.substr(query).starts_with("?db="), "the URL has a parameter other than db");
    read_database(rest.substr(query + 4), into);
    rest = rest.substr(0, query);
  }
  into.address = "unix:" + percent_decoded(rest);
  require_setting(is_literal_address(into.address), "the URL's path cannot be that of a socket");
}

void read_tcp_url(std::string_view rest, settings& into) {
  rest = take_credentials(rest, into);
  require_setting(rest.find_first_of("?#") == std::string_view::npos, "the URL has a query or a fragment");
  const std::string_view host = rest.substr(0, rest.find('/'));
  if (rest.size() > host.size() + 1) read_database(rest.substr(host.size() + 1), into);
  into.address = host;
  if (host.ends_with(']') || host.find(':') == std::string_view::npos) into.address += ":6379";
  require_setting(is_plain_address(into.address), "the URL's host or port is malformed");
}

}  // namespace

bool is_plain_address(std::string_view text) {
  const auto holds = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (text.starts_with("unix:") && (holds("password=") || (text.starts_with("unix://") && holds("@")))) return false;
  if (text.starts_with("unix:") || text.starts_with('[')) return is_literal_address(text);
  const std::size_t colon = text.find(':');
  if (colon == 0 || colon == std::string_view::npos || !whole_number<std::uint16_t>(text.substr(colon + 1)))
    return false;
  return std::ranges::none_of(text.substr(0, colon), [](char each) {
    return static_cast<unsigned char>(each) <= ' ' || std::string_view("@/?#,;=%").find(each) != std::string_view::npos;
  });
}

settings read_settings(std::string_view url, const client_options& options) {
  settings read{options, {}};
  if (url.starts_with("redis://") || url.starts_with("rediss://")) {
    read_tcp_url(url.substr(url.find("//") + 2), read);
    if (url.starts_with("rediss:") && !read.tls) read.tls.emplace();
  } else if (url.starts_with("unix://")) {
    read_unix_url(url.substr(7), read);
  } else {
    require_setting(
        is_plain_address(url),
        R"(the URL does not start with redis://, rediss:// or unix://, and is not "HOST:PORT" or "unix:PATH")");
    read.address = url;
  }
  require_setting(read.timeout > clock::duration::zero() && read.timeout <= std::chrono::hours(24),
                  "timeout is not positive, or is more than a day");
  require_setting(read.max_reply != 0 && read.max_reply <= largest_size, "max_reply is not from 1 byte to 1 GiB");
  require_setting(read.max_queued != 0 && read.max_queued <= largest_size, "max_queued is not from 1 byte to 1 GiB");
  require_setting(read.max_connections != 0, "max_connections is zero");
  return read;
}

}  // namespace xf::redis::detail
