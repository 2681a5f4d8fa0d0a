#pragma once

#include <xfuture/core/detail/pool.hpp>
#include <xfuture/tls/session.hpp>

#include "tls/src/openssl.hpp"

namespace xf::tls::detail {

struct session_record : xf::detail::pooled {
  /// From a finished handshake.
  explicit session_record(const SSL* ssl);

  xf::detail::use_count handles;
  bool resumed;
  const char* version;
  const char* cipher;
  std::string alpn;
  std::string server_name;
  owned_certificate peer_certificate;
};

}  // namespace xf::tls::detail
