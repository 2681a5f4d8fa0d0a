#include "api/src/auth/session_cipher.hpp"

#include <openssl/err.h>
#include <openssl/evp.h>

#include <array>

#include <xfuture/http/base64.hpp>

#include "api/src/auth/crypto.hpp"

namespace xf::api::detail {
namespace {

constexpr char cookie_version = 1;
constexpr std::size_t salt_size = 16;
constexpr std::size_t cookie_head_size = 1 + salt_size;
constexpr std::size_t time_size = 8;
constexpr std::size_t tag_size = 16;

void append_time(std::string& bytes, std::int64_t seconds) {
  for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(static_cast<std::uint64_t>(seconds) >> shift);
}

std::int64_t time_at(std::string_view bytes, std::size_t offset) noexcept {
  std::uint64_t seconds = 0;
  for (const char each : bytes.substr(offset, time_size)) seconds = seconds << 8U | static_cast<unsigned char>(each);
  return static_cast<std::int64_t>(seconds);
}

/// AES-256-GCM for one cookie. Each has a key of its own, so the nonce is zero, and a secret may seal any number of
/// them: random nonces under one key would allow only 2^32.
class cookie_cipher {
 public:
  enum direction : std::uint8_t { opening, sealing };

  cookie_cipher(direction way, std::string_view secret, std::string_view head, std::string_view cookie_name) {
    const std::string key = hmac_sha256(secret, std::string("xfuture session").append(head));
    const std::array<unsigned char, 12> nonce{};
    check_openssl(EVP_CipherInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr, octets(key), nonce.data(), way) == 1);
    feed(cookie_name, nullptr);
  }

  std::string seal(std::string_view plain) {
    std::string sealed(plain.size() + tag_size, '\0');
    feed(plain, octets_to_fill(sealed));
    check_openssl(finish() &&
                  EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, tag_size, &sealed[plain.size()]) == 1);
    return sealed;
  }

  std::optional<std::string> open(std::string_view sealed) {
    std::string plain(sealed.size() - tag_size, '\0');
    std::string tag(sealed.substr(plain.size()));
    feed(sealed.substr(0, plain.size()), octets_to_fill(plain));
    check_openssl(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_TAG, tag_size, tag.data()) == 1);
    if (finish()) return plain;
    ERR_clear_error();
    return std::nullopt;
  }

 private:
  // With no output, the input is only authenticated.
  void feed(std::string_view input, unsigned char* output) {
    int written = 0;
    check_openssl(EVP_CipherUpdate(context_.get(), output, &written, octets(input), static_cast<int>(input.size())) ==
                  1);
  }

  bool finish() noexcept {
    std::array<unsigned char, EVP_MAX_BLOCK_LENGTH> nothing{};
    int written = 0;
    return EVP_CipherFinal_ex(context_.get(), nothing.data(), &written) == 1;
  }

  owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> context_{checked(EVP_CIPHER_CTX_new())};
};

}  // namespace

std::string seal_cookie(const sealed_session& session, std::string_view cookie_name, std::string_view key) {
  const std::string head = cookie_version + random_bytes(salt_size);
  std::string plain;
  append_time(plain, session.issued);
  append_time(plain, session.expires);
  plain += session.content;
  return http::to_base64url(head + cookie_cipher(cookie_cipher::sealing, key, head, cookie_name).seal(plain));
}

std::optional<sealed_session> open_cookie(std::string_view value, std::string_view cookie_name,
                                          const std::vector<std::string>& keys) {
  const std::string bytes = http::from_base64url(value).value_or("");
  if (bytes.size() < cookie_head_size + (2 * time_size) + tag_size || bytes.front() != cookie_version) {
    return std::nullopt;
  }
  const std::string_view head = std::string_view(bytes).substr(0, cookie_head_size);
  const std::string_view sealed = std::string_view(bytes).substr(cookie_head_size);
  for (const std::string& key : keys) {
    if (const auto plain = cookie_cipher(cookie_cipher::opening, key, head, cookie_name).open(sealed)) {
      return sealed_session{time_at(*plain, 0), time_at(*plain, time_size), plain->substr(2 * time_size)};
    }
  }
  return std::nullopt;
}

}  // namespace xf::api::detail
