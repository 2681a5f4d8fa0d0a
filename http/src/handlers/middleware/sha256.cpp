#include "sha256.hpp"

#include <openssl/sha.h>

namespace xf::http::detail {

// OpenSSL 3 would have EVP in place of these calls, but that allocates and takes a lock for each digest.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
digest sha256(std::initializer_list<std::string_view> parts) noexcept {
  SHA256_CTX state;
  SHA256_Init(&state);
  for (const std::string_view part : parts) SHA256_Update(&state, part.data(), part.size());
  digest made;
  SHA256_Final(reinterpret_cast<unsigned char*>(made.data()), &state);
  return made;
}
#pragma GCC diagnostic pop

}  // namespace xf::http::detail
