#include "http/internal/websocket_key.hpp"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <array>

#include <xfuture/core/error.hpp>

namespace xf::http::detail {
namespace {

constexpr std::string_view key_suffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

template <std::size_t Size>
std::string base64(const std::array<unsigned char, Size>& data) {
  std::array<unsigned char, ((Size + 2) / 3 * 4) + 1> text{};
  const int size = EVP_EncodeBlock(text.data(), data.data(), Size);
  return {text.begin(), text.begin() + size};
}

[[noreturn]] void raise_openssl_failure(std::string_view message) {
  ERR_clear_error();
  throw exception(error_kind::unsupported, "WebSocket handshake", message);
}

}  // namespace

std::string make_websocket_key() {
  std::array<unsigned char, 16> nonce{};
  if (RAND_bytes(nonce.data(), nonce.size()) != 1) raise_openssl_failure("OpenSSL gave no random bytes");
  return base64(nonce);
}

std::string websocket_proof(std::string_view key) {
  const std::string text = std::string(key).append(key_suffix);
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  if (SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()) == nullptr) {
    raise_openssl_failure("OpenSSL gave no SHA-1 digest");
  }
  return base64(digest);
}

}  // namespace xf::http::detail
