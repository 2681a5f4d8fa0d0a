#include "http/internal/random.hpp"

#include <openssl/err.h>
#include <openssl/rand.h>

#include <string_view>

#include <xfuture/core/error.hpp>

namespace xf::http::detail {

void fill_random(std::span<std::byte> place) {
  if (RAND_bytes(reinterpret_cast<unsigned char*>(place.data()), static_cast<int>(place.size())) == 1) return;
  ERR_clear_error();
  throw exception(error_kind::internal, "make random bytes", "OpenSSL's generator failed");
}

std::string random_hex(std::size_t size) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text(2 * size, '\0');
  fill_random(std::as_writable_bytes(std::span(text)));
  for (char& each : text) each = digits[static_cast<unsigned char>(each) % digits.size()];
  return text;
}

}  // namespace xf::http::detail
