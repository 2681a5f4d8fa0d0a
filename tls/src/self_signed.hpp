#pragma once

#include <xfuture/tls/context.hpp>

namespace xf::tls::detail {

/// A new key and its certificate, as PEM text. Throws an `argument` error for a malformed name.
identity make_self_signed(const std::vector<std::string>& names);

}  // namespace xf::tls::detail
