#include "http/internal/websocket_key.hpp"

#include <openssl/err.h>
#include <openssl/sha.h>

#include <array>

#include <xfuture/core/error.hpp>

#include "http/internal/base64.hpp"
#include "http/internal/random.hpp"

namespace xf::http::detail {
namespace {

constexpr std::string_view key_suffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

}  // namespace

std::string make_websocket_key() {
  const auto nonce = random_value<std::array<char, 16>>();
  return to_base64({nonce.data(), nonce.size()});
}

std::string websocket_proof(std::string_view key) {
  const std::string text = std::string(key).append(key_suffix);
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  if (SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()) == nullptr) {
    ERR_clear_error();
    throw exception(error_kind::unsupported, "WebSocket handshake", "OpenSSL gave no SHA-1 digest");
  }
  return to_base64({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

}  // namespace xf::http::detail
