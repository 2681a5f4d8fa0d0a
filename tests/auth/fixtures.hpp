#pragma once

#include <openssl/evp.h>
#include <openssl/pem.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <xfuture/api.hpp>
#include <xfuture/core/test_loop.hpp>
#include <xfuture/http/base64.hpp>

#include "tests/support/catch.hpp"

namespace xf::api::test {

using namespace std::chrono_literals;

inline const std::string some_secret = "0123456789abcdef0123456789abcdef";
inline const std::string other_secret = "fedcba9876543210fedcba9876543210";

inline bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// The message of the `argument` error that `make` throws.
inline std::string complaint_of(const std::function<void()>& make) {
  try {
    make();
  } catch (const exception& refusal) {
    if (refusal.error().kind() == error_kind::argument) return refusal.what();
  }
  return "no complaint";
}

/// Collects the log of all threads.
class collected_log {
 public:
  collected_log() = default;
  collected_log(const collected_log&) = delete;
  collected_log& operator=(const collected_log&) = delete;
  ~collected_log() { set_log_sink(std::move(earlier_)); }

  std::string text() const {
    const std::lock_guard guard(mutex_);
    return text_;
  }

 private:
  mutable std::mutex mutex_;
  std::string text_;
  log_sink earlier_ = set_log_sink([this](log_level, std::string_view line) {
    const std::lock_guard guard(mutex_);
    text_.append(line).append("\n");
  });
};

struct pem_pair {
  /// Takes over a new key.
  explicit pem_pair(EVP_PKEY* made) {
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(made, EVP_PKEY_free);
    private_key =
        written([&](BIO* out) { PEM_write_bio_PrivateKey(out, made, nullptr, nullptr, 0, nullptr, nullptr); });
    public_key = written([&](BIO* out) { PEM_write_bio_PUBKEY(out, made); });
    encrypted = written(
        [&](BIO* out) { PEM_write_bio_PKCS8PrivateKey(out, made, EVP_aes_128_cbc(), "phrase", 6, nullptr, nullptr); });
  }

  static std::string written(const std::function<void(BIO*)>& write) {
    const std::unique_ptr<BIO, decltype(&BIO_free)> out(BIO_new(BIO_s_mem()), BIO_free);
    write(out.get());
    char* text = nullptr;
    const long size = BIO_get_mem_data(out.get(), &text);
    return {text, static_cast<std::size_t>(size)};
  }

  std::string private_key;
  std::string public_key;
  std::string encrypted;
};

inline pem_pair new_pair(const char* type) { return pem_pair(EVP_PKEY_Q_keygen(nullptr, nullptr, type)); }
inline pem_pair new_curve_pair(const char* curve) { return pem_pair(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", curve)); }
inline pem_pair new_rsa_pair(std::size_t bits) { return pem_pair(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", bits)); }

/// One for each algorithm that has a public key.
inline const std::vector<pem_pair>& key_pairs() {
  static const std::vector<pem_pair> pairs = {new_rsa_pair(2048), new_curve_pair("P-256"), new_pair("ED25519"),
                                              new_pair("ED448")};
  return pairs;
}

struct holder {
  std::string sub;
};

inline std::string token_by(const jwt_key& key) {
  return issue_jwt(holder{"ann"}, {.key = key, .issuer = "us", .audience = "orders"});
}

/// The holder's name, or the status and the reason of the refusal.
inline std::string verdict_of(const xfuture<holder>& verified) {
  const result<holder> outcome = verified.result();
  if (outcome) return outcome->sub;
  return std::to_string(http::status_of(outcome.error())) + ' ' + std::string(outcome.error().message());
}

}  // namespace xf::api::test
