#include "http/src/server/proxy_header.hpp"

#include <arpa/inet.h>

#include <array>

#include <xfuture/core/coroutine.hpp>

#include "http/src/message/ascii.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view text_header_start = "PROXY ";
constexpr std::string_view binary_header_start = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr std::size_t longest_text_header = 107;
constexpr std::size_t binary_header_prefix = 16;

void require_of_header(bool condition, std::string_view fault) {
  if (!condition) throw exception(error_kind::protocol, "read a PROXY header", fault);
}

net::address client_at(int family, const void* ip, std::uint64_t port) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const std::string host = ::inet_ntop(family, ip, text.data(), text.size());
  return net::address::parse((family == AF_INET6 ? '[' + host + ']' : host) + ':' + std::to_string(port));
}

std::optional<proxy_header> parse_text_header(std::string_view input) {
  const std::size_t end = input.substr(0, longest_text_header).find("\r\n");
  if (end == std::string_view::npos) {
    require_of_header(input.size() < longest_text_header, "its line is too long");
    return std::nullopt;
  }
  std::string_view rest = input.substr(0, end).substr(text_header_start.size());
  const std::string_view kind = take_until(rest, ' ');
  if (kind == "UNKNOWN") return proxy_header{end + 2, std::nullopt};

  const int family = kind == "TCP6" ? AF_INET6 : AF_INET;
  const auto take_ip = [&](in6_addr& into) {
    const std::string text(take_until(rest, ' '));
    return text.find('\0') == std::string::npos && ::inet_pton(family, text.c_str(), &into) == 1;
  };
  in6_addr source{};
  in6_addr destination{};
  const bool has_addresses = (kind == "TCP4" || kind == "TCP6") && take_ip(source) && take_ip(destination);
  const std::uint64_t port = parse_decimal(take_until(rest, ' ')).value_or(UINT64_MAX);
  require_of_header(has_addresses && port <= UINT16_MAX && parse_decimal(rest).value_or(UINT64_MAX) <= UINT16_MAX,
                    "its line is malformed");
  return proxy_header{end + 2, client_at(family, &source, port)};
}

std::optional<proxy_header> parse_binary_header(std::string_view input) {
  if (input.size() < binary_header_prefix) return std::nullopt;
  const auto byte_at = [&](std::size_t at) -> std::size_t { return static_cast<unsigned char>(input[at]); };
  const auto number_at = [&](std::size_t at) { return (byte_at(at) << 8) + byte_at(at + 1); };
  require_of_header(byte_at(12) == 0x20 || byte_at(12) == 0x21, "its version or its command is unknown");
  const std::size_t size = binary_header_prefix + number_at(14);
  if (input.size() < size) return std::nullopt;

  const bool is_local = byte_at(12) == 0x20;
  require_of_header(is_local || (byte_at(13) >> 4 <= 3 && (byte_at(13) & 15) <= 2),
                    "its family or its protocol is unknown");
  const bool is_ipv4 = byte_at(13) >> 4 == 1;
  const bool is_ipv6 = byte_at(13) >> 4 == 2;
  if (is_local || (!is_ipv4 && !is_ipv6)) return proxy_header{size, std::nullopt};
  const std::size_t ports_at = binary_header_prefix + (is_ipv6 ? 32 : 8);
  require_of_header(size >= ports_at + 4, "it is too short for its addresses");
  return proxy_header{size, client_at(is_ipv6 ? AF_INET6 : AF_INET, &input[binary_header_prefix], number_at(ports_at))};
}

}  // namespace

std::optional<proxy_header> parse_proxy_header(std::string_view input) {
  if (input.starts_with(text_header_start)) return parse_text_header(input);
  if (input.starts_with(binary_header_start)) return parse_binary_header(input);
  require_of_header(text_header_start.starts_with(input) || binary_header_start.starts_with(input),
                    "the connection does not begin with one");
  return std::nullopt;
}

xfuture<void> take_proxy_header(net::stream accepted) {
  net::detail::stream_core& io = net::detail::core_of(accepted);
  for (;;) {
    if (const std::optional<proxy_header> header = parse_proxy_header(io.input())) {
      io.consume(header->size);
      if (header->client) io.set_peer(*header->client);
      co_return;
    }
    if (io.input_over()) throw exception(error_kind::closed, "read a PROXY header", "the connection ended first");
    io.want_input(io.input().size() + 1);
    co_await accepted.wait(net::stream_condition::readable);
  }
}

}  // namespace xf::http::detail
