#pragma once

#include <string_view>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http::detail {

/// The host of an authority in its one spelling: in small letters, without a port, a final dot or a zone, and an IPv6
/// address in its shortest form.
class host_name {
 public:
  host_name() noexcept = default;
  explicit host_name(std::string_view authority);

  std::string_view text() const noexcept { return text_.view(); }
  /// Whether another server could read it as some other host. It then has an escape, an empty label or a character
  /// that no name has, or is an IPv4 address in one of the old notations.
  bool is_ambiguous() const noexcept { return is_ambiguous_; }

 private:
  void take_ipv6(std::string_view authority);

  xf::detail::byte_buffer text_;
  bool is_ambiguous_ = false;
};

/// The colon and the digits at the end of an authority. Empty if it has no port.
std::string_view port_part(std::string_view authority) noexcept;

/// A 400.
response ambiguous_host();

}  // namespace xf::http::detail
