#include "http/src/relay/client_hello.hpp"

#include <xfuture/core/coroutine.hpp>

namespace xf::http::detail {
namespace {

constexpr std::size_t longest_client_hello = std::size_t{32} * 1024;
constexpr std::size_t record_header_size = 5;
constexpr std::size_t message_header_size = 4;
constexpr std::size_t size_of_version_and_random = 34;
constexpr char handshake_record = 22;
constexpr std::size_t client_hello_type = 1;
constexpr std::size_t server_name_extension = 0;
constexpr std::size_t host_name_type = 0;

// Each of these takes from the front of `rest`. If there is too little, it leaves nothing and gives nothing.
std::string_view take_bytes(std::string_view& rest, std::size_t size) noexcept {
  if (size > rest.size()) return rest = {};
  return std::exchange(rest, rest.substr(size)).substr(0, size);
}

std::size_t take_number(std::string_view& rest, std::size_t size) noexcept {
  std::size_t number = 0;
  for (const char each : take_bytes(rest, size)) number = (number << 8) + static_cast<unsigned char>(each);
  return number;
}

std::string_view take_vector(std::string_view& rest, std::size_t size_of_length) noexcept {
  return take_bytes(rest, take_number(rest, size_of_length));
}

bool is_whole_message(std::string_view message) noexcept {
  if (message.size() < message_header_size) return false;
  message.remove_prefix(1);
  const std::size_t size = take_number(message, 3);
  return message.size() >= size;
}

bytes received_or_throw(std::optional<bytes> next) {
  if (!next) throw exception(error_kind::closed, "read a ClientHello", "the connection ended first");
  return std::move(*next);
}

}  // namespace

std::string_view server_name_in(std::string_view message) noexcept {
  if (take_number(message, 1) != client_hello_type) return {};
  std::string_view rest = take_vector(message, 3);
  take_bytes(rest, size_of_version_and_random);
  take_vector(rest, 1);  // the session's id
  take_vector(rest, 2);  // cipher suites
  take_vector(rest, 1);  // compression methods
  for (std::string_view extensions = take_vector(rest, 2); !extensions.empty();) {
    const std::size_t type = take_number(extensions, 2);
    std::string_view content = take_vector(extensions, 2);
    if (type != server_name_extension) continue;
    std::string_view names = take_vector(content, 2);
    return take_number(names, 1) == host_name_type ? take_vector(names, 2) : std::string_view();
  }
  return {};
}

xfuture<client_hello> read_client_hello(net::stream client) {
  client_hello hello;
  std::string message;
  while (!is_whole_message(message)) {
    // One byte tells most other protocols, whose first words may be shorter than a record's header.
    const bytes type = received_or_throw(co_await client.receive_exactly(1));
    hello.taken.append(type.view());
    if (type.view().front() != handshake_record) co_return hello;
    const bytes header = received_or_throw(co_await client.receive_exactly(record_header_size - 1));
    hello.taken.append(header.view());
    std::string_view length = header.view().substr(2);
    const std::size_t size = take_number(length, 2);
    if (size == 0) co_return hello;
    if (hello.taken.size() + size > longest_client_hello) {
      throw exception(error_kind::range, "read a ClientHello", "it is longer than 32 KiB");
    }
    const bytes fragment = received_or_throw(co_await client.receive_exactly(size));
    hello.taken.append(fragment.view());
    message.append(fragment.view());
  }
  hello.server_name = server_name_in(message);
  co_return hello;
}

}  // namespace xf::http::detail
