#include "api/src/auth/jws_key.hpp"

#include <openssl/core_names.h>
#include <openssl/ecdsa.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include <array>
#include <map>

#include <xfuture/http/base64.hpp>

#include "api/src/auth/parts.hpp"

namespace xf::api::detail {
namespace {

using owned_number = owned<BIGNUM, BN_free>;
using owned_signature = owned<ECDSA_SIG, ECDSA_SIG_free>;
using owned_digest = owned<EVP_MD_CTX, EVP_MD_CTX_free>;
using owned_builder = owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free>;

constexpr std::size_t p256_size = 32;  // of a coordinate, and of each half of a signature

// What a failed call leaves in this thread's queue of errors would be taken for that of a later one, such as TLS's.
struct errors_dropped {
  ~errors_dropped() { ERR_clear_error(); }
};

owned_number number_from(std::string_view big_endian) {
  return owned_number(checked(BN_bin2bn(octets(big_endian), static_cast<int>(big_endian.size()), nullptr)));
}

std::string bytes_of(const BIGNUM* number, std::size_t least_size = 0) {
  std::string bytes(std::max<std::size_t>(BN_num_bytes(number), least_size), '\0');
  BN_bn2binpad(number, octets_to_fill(bytes), static_cast<int>(bytes.size()));
  return bytes;
}

owned_number number_of(const EVP_PKEY* key, const char* name) {
  BIGNUM* number = nullptr;
  check_openssl(EVP_PKEY_get_bn_param(key, name, &number) == 1);
  return owned_number(number);
}

bool is_on_p256(const EVP_PKEY* key) {
  std::array<char, 64> curve{};
  return EVP_PKEY_is_a(key, "EC") == 1 && EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr) == 1 &&
         std::string_view(curve.data()) == SN_X9_62_prime256v1;
}

std::string_view algorithm_for(const EVP_PKEY* key) {
  if (EVP_PKEY_is_a(key, "ED25519") == 1 || EVP_PKEY_is_a(key, "ED448") == 1) return "EdDSA";
  if (is_on_p256(key)) return "ES256";
  require_argument(EVP_PKEY_is_a(key, "RSA") == 1, "jwt_key", "the key is not RSA, P-256, Ed25519 or Ed448");
  // The upper bounds limit what one forged token can cost.
  const int bits = EVP_PKEY_get_bits(key);
  require_argument(bits >= 2048 && bits <= 8192, "jwt_key",
                   "the RSA key has " + std::to_string(bits) + " bits, and not from 2048 to 8192");
  const owned_number exponent = number_of(key, OSSL_PKEY_PARAM_RSA_E);
  require_argument(
      BN_is_odd(exponent.get()) == 1 && BN_is_one(exponent.get()) == 0 && BN_num_bits(exponent.get()) <= 64, "jwt_key",
      "the RSA key's exponent is not an odd number from 3 to 2^64");
  return "RS256";
}

// A token has the two numbers side by side, and OpenSSL has them in DER.
std::string ecdsa_to_der(std::string_view pair) {
  const owned_signature signature(checked(ECDSA_SIG_new()));
  owned_number r = number_from(pair.substr(0, p256_size));
  owned_number s = number_from(pair.substr(p256_size));
  ECDSA_SIG_set0(signature.get(), r.release(), s.release());
  std::string der(static_cast<std::size_t>(std::max(i2d_ECDSA_SIG(signature.get(), nullptr), 0)), '\0');
  unsigned char* at = octets_to_fill(der);
  check_openssl(!der.empty() && i2d_ECDSA_SIG(signature.get(), &at) > 0);
  return der;
}

std::string ecdsa_from_der(std::string_view der) {
  const unsigned char* at = octets(der);
  const owned_signature signature(checked(d2i_ECDSA_SIG(nullptr, &at, static_cast<long>(der.size()))));
  return bytes_of(ECDSA_SIG_get0_r(signature.get()), p256_size) +
         bytes_of(ECDSA_SIG_get0_s(signature.get()), p256_size);
}

// Some publishers pad it.
std::string decoded_member(const std::optional<std::string>& member) {
  if (!member) return {};
  return http::from_base64url(std::string_view(*member).substr(0, member->find('='))).value_or("");
}

owned_key public_key_from(const char* type, const owned_builder& builder) {
  const owned<OSSL_PARAM, OSSL_PARAM_free> parameters(checked(OSSL_PARAM_BLD_to_param(builder.get())));
  const owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(checked(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr)));
  check_openssl(EVP_PKEY_fromdata_init(context.get()) == 1);
  EVP_PKEY* key = nullptr;
  EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return owned_key(key);
}

// Null if it is of another kind, or damaged, as a point that is not on its curve is.
owned_key public_key_in(const jwk& published) {
  const owned_builder builder(checked(OSSL_PARAM_BLD_new()));
  if (published.kty == "RSA") {
    const owned_number modulus = number_from(decoded_member(published.n));
    const owned_number exponent = number_from(decoded_member(published.e));
    if (BN_is_zero(modulus.get()) == 1 || BN_is_zero(exponent.get()) == 1) return nullptr;
    check_openssl(OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get()) == 1 &&
                  OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get()) == 1);
    return public_key_from("RSA", builder);
  }
  if (published.kty == "EC" && published.crv == "P-256") {
    // Some publishers leave out a coordinate's leading zeros.
    std::string point = "\4";
    for (const std::string& coordinate : {decoded_member(published.x), decoded_member(published.y)}) {
      if (coordinate.size() > p256_size) return nullptr;
      point.append(p256_size - coordinate.size(), '\0').append(coordinate);
    }
    check_openssl(
        OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, SN_X9_62_prime256v1, 0) == 1 &&
        OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size()) == 1);
    return public_key_from("EC", builder);
  }
  if (published.kty == "OKP" && (published.crv == "Ed25519" || published.crv == "Ed448")) {
    const std::string point = decoded_member(published.x);
    return owned_key(
        EVP_PKEY_new_raw_public_key_ex(nullptr, published.crv->c_str(), nullptr, octets(point), point.size()));
  }
  return nullptr;
}

// OpenSSL would otherwise ask for one on the terminal.
int give_no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) noexcept { return -1; }

// PEM is ASCII, so this undoes UTF-16, byte-order marks, other line endings and indentation, as TLS does for its keys.
std::string plain_pem(std::string_view saved) {
  std::string plain;
  for (const char each : saved) {
    const auto code = static_cast<unsigned char>(each);
    const bool starts_line = plain.empty() || plain.ends_with('\n');
    if (code != 0 && code < 0x80 && (code > ' ' || !starts_line)) plain += each == '\r' ? '\n' : each;
  }
  return plain;
}

jws_key key_in_pem(std::string_view saved, std::string id) {
  const errors_dropped cleanly;
  const std::string pem = plain_pem(saved);
  require_argument(pem.find("-----BEGIN ") != std::string::npos, "jwt_key",
                   "the text is not PEM: give a file's content, and not its name");
  const auto text = [&] {
    return owned<BIO, BIO_free>(checked(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size()))));
  };
  if (owned_key key{PEM_read_bio_PrivateKey(text().get(), nullptr, give_no_passphrase, nullptr)}) {
    return {std::move(key), true, std::move(id)};
  }
  owned_key key(PEM_read_bio_PUBKEY(text().get(), nullptr, give_no_passphrase, nullptr));
  if (key == nullptr) {
    const owned<X509, X509_free> certificate(PEM_read_bio_X509(text().get(), nullptr, give_no_passphrase, nullptr));
    if (certificate != nullptr) key.reset(X509_get_pubkey(certificate.get()));
  }
  require_argument(key != nullptr, "jwt_key", "the PEM has no key or certificate, or is encrypted or damaged");
  return {std::move(key), false, std::move(id)};
}

}  // namespace

jws_key::jws_key(std::string_view secret, std::string id)
    : secret_(secret), algorithm_("HS256"), id_(std::move(id)), can_sign_(true) {
  // Whoever has the public key could sign with it.
  require_argument(secret.find("-----BEGIN ") == std::string_view::npos, "jwt_key",
                   "the secret is PEM: use jwt_key::from_pem");
  require_argument(secret.size() >= shortest_secret, "jwt_key",
                   "the secret has fewer than 32 bytes: make one with `openssl rand -hex 32`");
}

jws_key::jws_key(owned_key key, bool is_private, std::string id)
    : key_(std::move(key)), algorithm_(algorithm_for(key_.get())), id_(std::move(id)), can_sign_(is_private) {}

std::optional<jws_key> jws_key::from_jwk(const jwk& published) {
  const errors_dropped cleanly;
  if (published.use.value_or("sig") != "sig") return std::nullopt;
  if (published.key_ops && std::ranges::count(*published.key_ops, "verify") == 0) return std::nullopt;
  owned_key key = public_key_in(published);
  if (key == nullptr) return std::nullopt;
  try {
    jws_key made(std::move(key), false, published.kid.value_or(""));
    if (published.alg && *published.alg != made.algorithm()) return std::nullopt;
    return made;
  } catch (const exception& refusal) {
    if (refusal.error().kind() != error_kind::argument) throw;
    return std::nullopt;
  }
}

std::string jws_key::sign(std::string_view input) const {
  if (is_secret()) return hmac_sha256(secret_, input);
  const owned_digest context(checked(EVP_MD_CTX_new()));
  std::size_t size = EVP_PKEY_get_size(key_.get());
  std::string signature(size, '\0');
  check_openssl(EVP_DigestSignInit_ex(context.get(), nullptr, digest(), nullptr, nullptr, key_.get(), nullptr) == 1 &&
                EVP_DigestSign(context.get(), octets_to_fill(signature), &size, octets(input), input.size()) == 1);
  signature.resize(size);
  return is_ecdsa() ? ecdsa_from_der(signature) : signature;
}

bool jws_key::verifies(std::string_view input, std::string_view signature) const {
  if (is_secret()) {
    const std::string right = sign(input);
    return signature.size() == right.size() && CRYPTO_memcmp(signature.data(), right.data(), right.size()) == 0;
  }
  const std::size_t right_size = is_ecdsa() ? 2 * p256_size : static_cast<std::size_t>(EVP_PKEY_get_size(key_.get()));
  if (signature.size() != right_size) return false;
  const std::string given = is_ecdsa() ? ecdsa_to_der(signature) : std::string(signature);
  const errors_dropped cleanly;
  const owned_digest context(checked(EVP_MD_CTX_new()));
  check_openssl(EVP_DigestVerifyInit_ex(context.get(), nullptr, digest(), nullptr, nullptr, key_.get(), nullptr) == 1);
  return EVP_DigestVerify(context.get(), octets(given), given.size(), octets(input), input.size()) == 1;
}

std::map<std::string, std::string> jws_key::public_members() const {
  const auto member = [&](const char* name, std::size_t size) {
    return http::to_base64url(bytes_of(number_of(key_.get(), name).get(), size));
  };
  if (algorithm_ == "RS256") {
    return {{"kty", "RSA"}, {"n", member(OSSL_PKEY_PARAM_RSA_N, 0)}, {"e", member(OSSL_PKEY_PARAM_RSA_E, 0)}};
  }
  if (is_ecdsa()) {
    return {{"kty", "EC"},
            {"crv", "P-256"},
            {"x", member(OSSL_PKEY_PARAM_EC_PUB_X, p256_size)},
            {"y", member(OSSL_PKEY_PARAM_EC_PUB_Y, p256_size)}};
  }
  std::size_t size = EVP_PKEY_get_size(key_.get());  // of a signature, which is longer
  std::string point(size, '\0');
  check_openssl(EVP_PKEY_get_raw_public_key(key_.get(), octets_to_fill(point), &size) == 1);
  return {{"kty", "OKP"},
          {"crv", EVP_PKEY_is_a(key_.get(), "ED25519") == 1 ? "Ed25519" : "Ed448"},
          {"x", http::to_base64url(point.substr(0, size))}};
}

void jws_key::name_by_thumbprint() { id_ = http::to_base64url(sha256(to_json(public_members()))); }

}  // namespace xf::api::detail

namespace xf::api {

jwt_key jwt_key::from_secret(std::string_view secret, std::string id) {
  return jwt_key(std::make_shared<const detail::jws_key>(secret, std::move(id)));
}

jwt_key jwt_key::from_pem(std::string_view pem, std::string id) {
  auto key = std::make_shared<detail::jws_key>(detail::key_in_pem(pem, std::move(id)));
  if (key->id().empty()) key->name_by_thumbprint();
  return jwt_key(std::move(key));
}

std::string_view jwt_key::algorithm() const noexcept { return core_->algorithm(); }

std::string_view jwt_key::id() const noexcept { return core_->id(); }

}  // namespace xf::api
