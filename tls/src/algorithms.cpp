#include "tls/src/algorithms.hpp"

#include <openssl/err.h>

#include <algorithm>
#include <array>

namespace xf::tls::detail {
namespace {

constexpr std::array classical_groups = {NID_X25519, NID_X9_62_prime256v1, NID_secp384r1, NID_secp521r1};
constexpr int x25519_with_ml_kem = TLSEXT_nid_unknown | 0x11ec;

std::vector<std::string> ciphers_of(const SSL_CTX* context, bool for_tls13) {
  const STACK_OF(SSL_CIPHER)* const all = SSL_CTX_get_ciphers(context);
  std::vector<std::string> names;
  for (int index = 0; index < sk_SSL_CIPHER_num(all); ++index) {
    const SSL_CIPHER* const cipher = sk_SSL_CIPHER_value(all, index);
    if ((SSL_CIPHER_get_kx_nid(cipher) == NID_kx_any) == for_tls13) names.emplace_back(SSL_CIPHER_get_name(cipher));
  }
  return names;
}

std::string as_cipher_list(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list.append(list.empty() ? "" : ":").append(name);
  return list;
}

// OpenSSL tells only the groups of a peer. So a client with the system's settings says hello to a server, in memory.
std::vector<int> groups_of_the_system() {
  const owned_context context(checked(SSL_CTX_new(TLS_method())));
  const owned_ssl client(checked(SSL_new(context.get())));
  const owned_ssl server(checked(SSL_new(context.get())));
  BIO* near = nullptr;
  BIO* far = nullptr;
  check(BIO_new_bio_pair(&near, 0, &far, 0) == 1);
  SSL_set_bio(client.get(), near, near);
  SSL_set_bio(server.get(), far, far);
  SSL_connect(client.get());
  SSL_accept(server.get());
  ERR_clear_error();
  std::vector<int> groups(static_cast<std::size_t>(SSL_get1_groups(server.get(), nullptr)));
  SSL_get1_groups(server.get(), groups.data());
  return groups;
}

void choose_groups(SSL_CTX* context) {
  static const auto& allowed = *new std::vector<int>(groups_of_the_system());  // also needed while the program exits
  const auto is_allowed = [](int group) { return std::ranges::find(allowed, group) != allowed.end(); };
  if (!std::ranges::all_of(classical_groups, is_allowed)) return;
  // A star sends a key share, and the slash has a server insist on what stands before it if the client knows that.
  const char* const list =
      is_allowed(x25519_with_ml_kem) ? "*X25519MLKEM768/*X25519:P-256:P-384:P-521" : "X25519:P-256:P-384:P-521";
  check(SSL_CTX_set1_groups_list(context, list) == 1);
}

}  // namespace

void choose_algorithms(SSL_CTX* context) {
  choose_groups(context);
  if (as_cipher_list(ciphers_of(context, true)) != OSSL_default_ciphersuites()) return;
  check(SSL_CTX_set_ciphersuites(context,
                                 "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256") == 1);
}

void choose_server_ciphers(SSL_CTX* context) {
  const std::vector<std::string> allowed = ciphers_of(context, false);
  check(SSL_CTX_set_cipher_list(context, "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20") == 1);
  std::vector<std::string> chosen = ciphers_of(context, false);
  std::erase_if(chosen, [&](const std::string& name) { return std::ranges::find(allowed, name) == allowed.end(); });
  if (chosen.empty()) return check(SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1);
  check(SSL_CTX_set_cipher_list(context, as_cipher_list(chosen).c_str()) == 1);
}

}  // namespace xf::tls::detail
