#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/core/detail/counted.hpp>

namespace xf::detail {
struct access;
}

namespace xf::net {
class stream;
}

namespace xf::tls {
namespace detail {
struct session_record;
void retain(session_record& record) noexcept;
void release(session_record& record) noexcept;
}  // namespace detail

/// What a handshake settled. An immutable counted handle for any thread, which is never empty and may outlive its
/// stream. The views are valid while the stream or any copy of this handle is.
class session {
 public:
  session(const session&) noexcept = default;
  session& operator=(const session&) noexcept = default;
  ~session() = default;

  /// "TLSv1.2" or "TLSv1.3".
  std::string_view version() const noexcept;
  /// The standard's name, such as "TLS_AES_128_GCM_SHA256".
  std::string_view cipher() const noexcept;
  /// Empty if no protocol was agreed.
  std::string_view alpn() const noexcept;
  /// The name that the client asked for. Empty if it sent none, as for an IP address.
  std::string_view server_name() const noexcept;
  bool resumed() const noexcept;

  /// The subject of the peer's certificate, such as "CN=alice,O=Example". Empty if the peer showed none.
  std::string peer_subject() const;
  /// That certificate without its chain, or empty.
  std::string peer_certificate_pem() const;

 private:
  friend struct xf::detail::access;

  explicit session(xf::detail::counted<detail::session_record> record) noexcept : record_(std::move(record)) {}

  xf::detail::counted<detail::session_record> record_;
};

/// Nothing for a plain stream. Any thread, also after the stream has closed.
std::optional<session> session_of(const net::stream& stream);

}  // namespace xf::tls
