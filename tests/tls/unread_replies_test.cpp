// A peer that provokes TLS messages and reads none. No TLS library does that, so its records are sealed here.
#include <openssl/evp.h>
#include <openssl/kdf.h>

#include <array>

#include "tests/tls/helpers.hpp"

namespace xf::tls::test {
namespace {

/// Takes over from a TLS 1.2 client that has just shaken hands with AES-128-GCM and SHA-256.
class renegotiator {
 public:
  explicit renegotiator(const SSL* client) {
    std::array<unsigned char, 48> secret{};
    SSL_SESSION_get_master_key(SSL_get_session(client), secret.data(), secret.size());
    std::array<unsigned char, 13 + 64> seed{"key expansion"};
    SSL_get_server_random(client, &seed[13], 32);
    SSL_get_client_random(client, &seed[13 + 32], 32);
    const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> prf(
        EVP_PKEY_CTX_new_id(EVP_PKEY_TLS1_PRF, nullptr), EVP_PKEY_CTX_free);
    EVP_PKEY_derive_init(prf.get());
    EVP_PKEY_CTX_set_tls1_prf_md(prf.get(), EVP_sha256());
    EVP_PKEY_CTX_set1_tls1_prf_secret(prf.get(), secret.data(), static_cast<int>(secret.size()));
    EVP_PKEY_CTX_add1_tls1_prf_seed(prf.get(), seed.data(), static_cast<int>(seed.size()));
    std::size_t size = keys_.size();
    REQUIRE(EVP_PKEY_derive(prf.get(), keys_.data(), &size) == 1);
  }

  /// Records that each hold an empty ClientHello.
  std::string hellos(std::size_t count) {
    std::string records;
    for (; count != 0; --count) {
      ++sequence_;
      const auto byte_at = [&](unsigned shift) { return static_cast<unsigned char>(sequence_ >> shift); };
      // The head, the explicit nonce, the message and room for the tag.
      std::array<unsigned char, 33> record{22, 3, 3, 0, 28, 0, 0, 0, 0, 0, byte_at(16), byte_at(8), byte_at(0), 1};
      std::array<unsigned char, 12> nonce{keys_[32], keys_[33], keys_[34], keys_[35]};
      std::array<unsigned char, 13> authenticated{0, 0, 0, 0, 0, 0, 0, 0, 22, 3, 3, 0, 4};
      std::copy_n(&record[5], 8, &nonce[4]);
      std::copy_n(&record[5], 8, authenticated.data());
      int written = 0;
      EVP_EncryptInit(cipher_.get(), EVP_aes_128_gcm(), keys_.data(), nonce.data());
      EVP_EncryptUpdate(cipher_.get(), nullptr, &written, authenticated.data(), 13);
      EVP_EncryptUpdate(cipher_.get(), &record[13], &written, &record[13], 4);
      EVP_EncryptFinal_ex(cipher_.get(), &record[17], &written);
      EVP_CIPHER_CTX_ctrl(cipher_.get(), EVP_CTRL_GCM_GET_TAG, 16, &record[17]);
      records.append(record.begin(), record.end());
    }
    return records;
  }

 private:
  std::array<unsigned char, 40> keys_{};  // each side's key, and then each side's salt
  unsigned sequence_ = 0;                 // the first was the Finished message
  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher_{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
};

TEST_CASE("refusals that a peer provokes and does not read may take 1 MiB past the high-water mark") {
  constexpr std::size_t refusal_size = 31;
  const loop own;
  auto [near, far] = net::make_pipe({.read_buffer = 1000, .high_water = 1000});
  manual_client client(std::move(near), TLS1_2_VERSION);
  SSL_set_cipher_list(client.ssl(), "ECDHE-ECDSA-AES128-GCM-SHA256");
  const auto accepting = accept(std::move(far), server_of());
  REQUIRE(client.shake_hands());
  const stream server = value(accepting);
  const auto receive = server.receive();

  renegotiator peer(client.ssl());
  value(client.wire.send(peer.hellos(1024 * 1024 / refusal_size)));
  value(client.wire.wait(net::stream_condition::drained));
  CHECK(stays_pending(receive));
  static_cast<void>(fault(client.wire.send(peer.hellos(200))));
  CHECK_THROWS_WITH(receive.get(), EndsWith("the peer keeps asking for TLS messages that it does not read"));
}

}  // namespace
}  // namespace xf::tls::test
