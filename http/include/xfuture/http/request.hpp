#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/http/body.hpp>
#include <xfuture/http/detail/request_values.hpp>
#include <xfuture/http/headers.hpp>
#include <xfuture/net/address.hpp>
#include <xfuture/tls/session.hpp>

namespace xf::http {
namespace detail {
struct request_data;
void destroy(request_data* data) noexcept;
}  // namespace detail

/// A request with all that it needs: its one owner may keep it, or move it to another thread. The views that it gives
/// are valid until it is changed or destroyed, however it is moved. Those that middleware took before it passed the
/// request on last until that middleware has ended. On a moved-from request, each call throws `state`.
class request {
 public:
  /// `target` is a path with an optional query, an absolute URL, or for CONNECT a host and a port.
  /// Throws an `argument` error if the method or the target is malformed.
  request(std::string_view method, std::string_view target, http::headers fields = {}, http::body content = {});

  request(request&& other) noexcept : data_(std::exchange(other.data_, nullptr)) {}
  request& operator=(request&& other) noexcept {
    request replaced(std::move(other));
    std::swap(data_, replaced.data_);
    return *this;
  }
  ~request() {
    if (data_ != nullptr) detail::destroy(data_);
  }

  std::string_view method() const;
  /// The path and the query exactly as they came.
  std::string_view target() const;
  /// The decoded path, less the prefixes of the mounts that it has passed.
  std::string_view path() const;
  /// Those prefixes, decoded.
  std::string_view mount_path() const;
  /// The authority of an absolute target, or else the `Host` field, which is also where HTTP/2's `:authority` goes.
  std::string_view host() const;
  /// "HTTP/1.0", "HTTP/1.1" or "HTTP/2".
  std::string_view version() const;
  /// The pattern that matched, such as "/api/notes/{id}". Empty if none did.
  std::string_view route() const;
  /// The protocol that the client asks to switch to, such as "websocket": its first choice in HTTP/1.1's `Upgrade`, or
  /// that of an extended CONNECT in HTTP/2, which a router treats as a GET. Empty if it asks for none.
  std::string_view upgrade_protocol() const;

  /// The decoded part of the path that `{name}` matched, as a string, a number or a bool.
  /// Throws an `http::error` of 400 that names it if it is not a `T`, and an `argument` error if the route has none.
  template <detail::parameter T = std::string>
  T param(std::string_view name) const {
    return detail::parse_parameter<T>(path_parameter(name), {"path", name});
  }
  /// The first query parameter of that name, decoded, if there is one. Throws a 400 as `param` does.
  template <detail::parameter T = std::string>
  std::optional<T> query(std::string_view name) const {
    std::optional<std::string> text = query_parameter(name);
    if (!text) return std::nullopt;
    return detail::parse_parameter<T>(std::move(*text), {"query", name});
  }
  /// Every query parameter, decoded and in order.
  std::vector<std::pair<std::string, std::string>> queries() const;

  /// In HTTP/2, several `cookie` fields have been joined into one.
  http::headers& headers();
  const http::headers& headers() const;
  /// The first field of that name, in any letter case.
  std::optional<std::string_view> header(std::string_view name) const { return headers().get(name); }
  /// The first cookie of that name, without quotes and not decoded.
  std::optional<std::string_view> cookie(std::string_view name) const;
  std::vector<field> cookies() const;

  http::body& body();
  const http::body& body() const;

  /// The other end of the connection. A default address if the request came over none.
  net::address peer() const;
  /// The `name` of the endpoint that it came to. Empty if that has none.
  std::string_view listener() const;
  /// Nothing unless the request came over TLS.
  std::optional<xf::tls::session> tls() const;
  /// Requested when the server begins to shut down, so that a long-lived handler can finish before it is cancelled.
  token draining() const;
  /// Sends a 103 with these fields, such as `Link`, ahead of the response. Any thread, and any number of times. It does
  /// nothing once the response has begun, for an HTTP/1.0 client, and for a client that is behind with its reading.
  /// Browsers heed a 103 only in HTTP/2, and some old HTTP/1.1 clients take it for the answer, so consider `version()`.
  void send_early_hints(http::headers fields) const;

  /// Keeps one value of each type with the request, for the handlers that follow. Replaces any earlier one.
  template <class T>
  T& set(T value) {
    auto* made = new detail::typed_slot<T>(std::move(value));
    add_slot(made);
    return made->value;
  }
  /// Null if no such value has been set.
  template <class T>
  T* find() const {
    auto* found = static_cast<detail::typed_slot<T>*>(find_slot(&detail::slot_key<T>));
    return found != nullptr ? &found->value : nullptr;
  }
  /// Throws a `state` error if no such value has been set.
  template <class T>
  T& get() const {
    T* found = find<T>();
    if (found == nullptr) detail::refuse_missing_slot();
    return *found;
  }

 private:
  friend struct detail::access;

  explicit request(detail::request_data* adopted) noexcept : data_(adopted) {}

  detail::request_data& data() const;
  std::string path_parameter(std::string_view name) const;
  std::optional<std::string> query_parameter(std::string_view name) const;
  void add_slot(detail::slot* adopted);
  detail::slot* find_slot(const void* key) const;

  detail::request_data* data_;
};

}  // namespace xf::http
