#include "net/internal/native_address.hpp"

#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <new>
#include <string>

namespace xf::net::detail {
namespace {

constexpr std::size_t path_offset = offsetof(sockaddr_un, sun_path);

template <class Make>
error with_operation(std::string_view action, const address& where, Make make) noexcept {
  try {
    return make(std::string(action) + ' ' + where.text());
  } catch (const std::bad_alloc&) {
    return make(action);
  }
}

}  // namespace

native_address::native_address(const address& from) noexcept {
  const auto store = [this](const auto& native, std::size_t size) {
    std::memcpy(&storage_, &native, sizeof(native));
    size_ = static_cast<socklen_t>(size);
  };
  if (from.family_ == address_family::ipv4) {
    sockaddr_in native{.sin_family = AF_INET, .sin_port = htons(from.port_)};
    std::memcpy(&native.sin_addr, from.host_.ip.data(), sizeof(native.sin_addr));
    store(native, sizeof(native));
  } else if (from.family_ == address_family::ipv6) {
    sockaddr_in6 native{.sin6_family = AF_INET6, .sin6_port = htons(from.port_), .sin6_scope_id = from.scope_};
    std::memcpy(&native.sin6_addr, from.host_.ip.data(), sizeof(native.sin6_addr));
    store(native, sizeof(native));
  } else if (from.family_ == address_family::unix_socket) {
    sockaddr_un native{.sun_family = AF_UNIX};
    const std::size_t length = from.path().copy(native.sun_path, sizeof(native.sun_path));
    if (native.sun_path[0] == '@') native.sun_path[0] = '\0';
    store(native, path_offset + length);
  }
}

address native_address::local_end_of(int socket) {
  native_address local;
  if (::getsockname(socket, local.data(), &local.size()) != 0) throw exception(error::from_errno("getsockname", errno));
  return local.to_address();
}

address native_address::to_address() const {
  address result;
  if (family() == AF_INET) {
    sockaddr_in native{};
    std::memcpy(&native, &storage_, sizeof(native));
    result.family_ = address_family::ipv4;
    result.port_ = ntohs(native.sin_port);
    std::memcpy(result.host_.ip.data(), &native.sin_addr, sizeof(native.sin_addr));
  } else if (family() == AF_INET6) {
    sockaddr_in6 native{};
    std::memcpy(&native, &storage_, sizeof(native));
    const bool mapped = IN6_IS_ADDR_V4MAPPED(&native.sin6_addr);
    result.family_ = mapped ? address_family::ipv4 : address_family::ipv6;
    result.port_ = ntohs(native.sin6_port);
    result.scope_ = native.sin6_scope_id;
    std::copy(std::begin(native.sin6_addr.s6_addr) + (mapped ? 12 : 0), std::end(native.sin6_addr.s6_addr),
              result.host_.ip.begin());
  } else if (family() == AF_UNIX) {
    std::string path(reinterpret_cast<const char*>(&storage_) + path_offset, size_ - path_offset);
    if (path.starts_with('\0')) path[0] = '@';
    result = address::of_path(path.substr(0, path.find('\0')));
  }
  return result;
}

error error_at(std::string_view action, const address& where, int errno_value) noexcept {
  return with_operation(action, where, [&](std::string_view name) { return error::from_errno(name, errno_value); });
}

error error_at(std::string_view action, const address& where, error_kind kind, std::string_view reason) noexcept {
  return with_operation(action, where, [&](std::string_view name) { return error(kind, name, reason); });
}

std::string_view reason_of(const error& failure) noexcept {
  const std::string_view story = failure.message();
  return failure.operation().empty() ? story : story.substr(std::min(story.size(), failure.operation().size() + 2));
}

}  // namespace xf::net::detail
