#include "parts.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

namespace xf::http::detail {

std::string digest_of(std::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  auto* const into = reinterpret_cast<unsigned char*>(digest.data());
  if (EVP_Digest(text.data(), text.size(), into, nullptr, EVP_sha256(), nullptr) != 1) {
    throw exception(error_kind::internal, "SHA-256", "OpenSSL could not compute it");
  }
  return digest;
}

}  // namespace xf::http::detail
