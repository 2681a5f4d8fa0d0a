#pragma once

#include <optional>

#include <xfuture/tls/context.hpp>

namespace xf::tls::detail {

/// A new key and its certificate, as PEM text. Throws an `argument` error for a malformed name.
/// With a key authorization, it is the answer to a TLS-ALPN-01 challenge.
identity make_self_signed(const std::vector<std::string>& names,
                          std::optional<std::string_view> key_authorization = {});

}  // namespace xf::tls::detail
