#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/core/bytes.hpp>

namespace xf::http::detail {

/// An absolute HTTP URL without its fragment. A value that is cheap to copy.
/// Whatever makes one throws an `argument` error that says what is wrong.
class url {
 public:
  enum class spelling : bool {
    tidy,   ///< escapes spaces and letters outside ASCII, resolves "." and "..", and keeps every other byte
    exact,  ///< leaves the path and the query alone
  };

  url() noexcept = default;
  /// "ws" and "wss" stand for "http" and "https". A tidy one loses the white space around it.
  static url parse(std::string_view text, spelling how = spelling::tidy);
  /// Where a link on this page leads. As in a browser, it loses the white space around it, and tabs and line breaks.
  url follow(std::string_view link) const;
  /// With `target` appended to this path. The targets of "OPTIONS *" and CONNECT replace it.
  url below(std::string_view target, spelling how) const;

  bool empty() const noexcept { return text_.empty(); }
  bool secure() const noexcept { return secure_; }
  /// In small ASCII letters up to the path, and without a user, a password or the scheme's own port.
  const bytes& text() const noexcept { return text_; }
  /// "https://example.test:8443"
  std::string_view origin() const noexcept { return text_.view().substr(0, origin_size_); }
  /// "example.test:8443"
  std::string_view authority() const noexcept { return origin().substr(secure_ ? 8 : 7); }
  /// An IPv6 address has no brackets.
  std::string_view host() const noexcept;
  bool host_is_address() const noexcept;
  /// Whether the host is localhost, a name below that, or a loopback address.
  bool host_is_loopback() const;
  std::uint16_t port() const noexcept { return port_; }
  /// What to dial: always with a port.
  std::string host_and_port() const;
  /// The path and the query.
  std::string_view target() const noexcept { return text_.view().substr(origin_size_); }
  std::string_view path() const noexcept { return target().substr(0, target().find('?')); }
  /// The value of an `Authorization` field for the URL's user and password. Empty if it had neither.
  std::string_view credentials() const noexcept { return credentials_.view(); }

 private:
  url with_target(std::string_view prefix, std::string_view rest, spelling how) const;
  std::string_view bracketed_host() const noexcept { return authority().substr(0, host_size_); }

  bytes text_;
  bytes credentials_;
  std::uint16_t origin_size_ = 0;
  std::uint16_t host_size_ = 0;
  std::uint16_t port_ = 0;
  bool secure_ = false;
};

[[noreturn]] void refuse_url(std::string_view fault);
/// The 4 or 16 bytes of an IP address, which may have brackets and a zone. Empty if `text` is none.
std::string ip_octets(std::string_view text);
/// The user and the password in "user:password", decoded. A percent sign that starts no escape stands for itself.
std::pair<std::string, std::string> split_userinfo(std::string_view userinfo);
/// `text` without the spaces, tabs and line breaks at either end.
std::string_view without_outer_space(std::string_view text) noexcept;

}  // namespace xf::http::detail
