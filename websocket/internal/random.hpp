#pragma once

#include <openssl/err.h>
#include <openssl/rand.h>

#include <cstddef>
#include <span>

#include <xfuture/core/error.hpp>

namespace xf::websocket::detail {

/// Bytes that no peer can predict.
inline void fill_randomly(std::span<std::byte> place) {
  if (RAND_bytes(reinterpret_cast<unsigned char*>(place.data()), static_cast<int>(place.size())) == 1) return;
  ERR_clear_error();
  throw exception(error_kind::internal, "make random bytes", "OpenSSL's generator failed");
}

}  // namespace xf::websocket::detail
