#include "api/src/auth/crypto.hpp"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

namespace xf::api::detail {

void check_openssl(bool succeeded) {
  if (succeeded) return;
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  throw exception(error_kind::internal, "OpenSSL", reason != nullptr ? reason : "a call failed");
}

std::string random_bytes(std::size_t size) {
  std::string drawn(size, '\0');
  check_openssl(RAND_bytes(octets_to_fill(drawn), static_cast<int>(size)) == 1);
  return drawn;
}

std::string sha256(std::string_view data) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  checked(SHA256(octets(data), data.size(), octets_to_fill(digest)));
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view data) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  checked(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), octets(data), data.size(),
               octets_to_fill(digest), nullptr));
  return digest;
}

}  // namespace xf::api::detail
