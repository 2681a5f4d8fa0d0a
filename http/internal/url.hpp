#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <xfuture/core/bytes.hpp>

namespace xf::http::detail {

/// An absolute HTTP URL without its fragment. A value that is cheap to copy.
/// Whatever makes one throws an `argument` error that says what is wrong.
class url {
 public:
  enum class spelling : bool {
    tidy,   ///< escapes spaces and letters outside ASCII, and resolves "." and ".."
    exact,  ///< leaves the path and the query alone
  };

  url() noexcept = default;
  /// "ws" and "wss" stand for "http" and "https".
  static url parse(std::string_view text, spelling how = spelling::tidy);
  /// Where a link on this page leads.
  url follow(std::string_view reference) const;
  /// With `target` appended to this path. The targets of "OPTIONS *" and CONNECT replace it.
  url below(std::string_view target, spelling how) const;

  bool empty() const noexcept { return text_.empty(); }
  bool secure() const noexcept { return secure_; }
  /// In small letters up to the path, and without a user, a password or the scheme's own port.
  const bytes& text() const noexcept { return text_; }
  /// "https://example.test:8443"
  std::string_view origin() const noexcept { return text_.view().substr(0, origin_size_); }
  /// "example.test:8443"
  std::string_view authority() const noexcept { return origin().substr(secure_ ? 8 : 7); }
  /// An IPv6 address has no brackets.
  std::string_view host() const noexcept;
  bool host_is_address() const noexcept;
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

}  // namespace xf::http::detail
