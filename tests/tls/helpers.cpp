#include "tests/tls/helpers.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace xf::tls::test {
namespace {

template <class T, class Free>
std::unique_ptr<T, Free> own(T* made, Free free) {
  if (made == nullptr) throw std::runtime_error("OpenSSL could not make something for a test");
  return {made, free};
}

auto bio_of(const std::string& text) { return own(BIO_new_mem_buf(text.c_str(), -1), BIO_free); }

std::string drain(BIO* from) {
  std::string text(BIO_ctrl_pending(from), '\0');
  BIO_read(from, text.data(), static_cast<int>(text.size()));
  return text;
}

std::string pem_of(const EVP_PKEY* key, const EVP_CIPHER* cipher = nullptr) {
  const auto out = own(BIO_new(BIO_s_mem()), BIO_free);
  std::string password = "secret";
  PEM_write_bio_PrivateKey(out.get(), key, cipher, nullptr, 0, nullptr, password.data());
  return drain(out.get());
}

void add_extension(X509* to, int id, const char* value) {
  X509_add_ext(to, own(X509V3_EXT_nconf_nid(nullptr, nullptr, id, value), X509_EXTENSION_free).get(), -1);
}

xfuture<stream_pair> secure(xfuture<stream_pair> connecting) {
  static const server_context server = server_of();
  static const connect_options client{.context = trusting_client(), .server_name = "localhost"};
  stream_pair plain = co_await std::move(connecting);
  xfuture<stream> accepting = accept(std::move(plain.second), server);
  stream near = co_await connect(std::move(plain.first), client);
  stream far = co_await std::move(accepting);
  co_return stream_pair(std::move(near), std::move(far));
}

xfuture<stream_pair> listen_and_dial(net::stream_options options) {
  static const server_context server = server_of();
  static const client_context client = trusting_client();
  const net::listener listener = listen("127.0.0.1:0", server, {.stream = options});
  const dial_options dialling{.context = client, .stream = options};
  stream near = co_await dial(listener.local(), dialling);
  stream far = co_await listener.accept();
  co_return stream_pair(std::move(near), std::move(far));
}

}  // namespace

owned_certificate certificate_of(const std::string& text) {
  return own(PEM_read_bio_X509(bio_of(text).get(), nullptr, nullptr, nullptr), X509_free);
}

owned_key key_of(const std::string& text) {
  return own(PEM_read_bio_PrivateKey(bio_of(text).get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
}

std::string written(const std::function<int(BIO*)>& write) {
  const auto out = own(BIO_new(BIO_s_mem()), BIO_free);
  REQUIRE(write(out.get()) == 1);
  return drain(out.get());
}

identity issue(const std::string& common_name, const issue_options& options) {
  static std::atomic<long> serial{0};
  constexpr long day = 24L * 60 * 60;
  const auto key = own(options.rsa_bits == 0 ? EVP_EC_gen("P-256") : EVP_RSA_gen(options.rsa_bits), EVP_PKEY_free);
  const auto made = own(X509_new(), X509_free);
  X509_set_version(made.get(), X509_VERSION_3);
  X509_set_pubkey(made.get(), key.get());
  ASN1_INTEGER_set(X509_get_serialNumber(made.get()), ++serial);
  X509_gmtime_adj(X509_getm_notBefore(made.get()), options.first_day * day);
  X509_gmtime_adj(X509_getm_notAfter(made.get()), options.last_day * day);
  const auto subject = own(X509_NAME_new(), X509_NAME_free);
  X509_NAME_add_entry_by_NID(subject.get(), NID_commonName, MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1, 0);
  X509_set_subject_name(made.get(), subject.get());
  if (!options.names.empty()) add_extension(made.get(), NID_subject_alt_name, options.names.c_str());
  if (options.is_authority) add_extension(made.get(), NID_basic_constraints, "critical,CA:TRUE");

  if (options.issuer == nullptr) {
    X509_set_issuer_name(made.get(), X509_get_subject_name(made.get()));
    X509_sign(made.get(), key.get(), EVP_sha256());
  } else {
    const owned_certificate issuer = certificate_of(options.issuer->cert);
    X509_set_issuer_name(made.get(), X509_get_subject_name(issuer.get()));
    X509_sign(made.get(), key_of(options.issuer->key).get(), EVP_sha256());
  }
  const auto out = own(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_X509(out.get(), made.get());
  return {drain(out.get()), pem_of(key.get())};
}

std::string encrypted(const std::string& key) { return pem_of(key_of(key).get(), EVP_aes_128_cbc()); }

const identity& authority() {
  static const identity made = issue("authority", {.is_authority = true});
  return made;
}

const identity& local_identity() {
  static const identity made = issue("server", {.names = "DNS:localhost,IP:127.0.0.1", .issuer = &authority()});
  return made;
}

server_context server_of(const identity& own, const server_options& options) {
  return server_context::from_pem(own.cert, own.key, options);
}

client_context trusting_client() { return client_context({.ca_pem = authority().cert}); }

handshakes shake(const server_context& server, const connect_options& client, const accept_options& options) {
  auto [near, far] = net::make_pipe();
  handshakes both{connect(std::move(near), client), accept(std::move(far), server, options)};
  // Read, so that a failure which the test does not look at is not logged.
  fault(both.client);
  fault(both.server);
  return both;
}

void exchange(const stream& client, const stream& server) {
  value(client.send("?"));
  CHECK(text(server.receive()) == "?");
  value(server.send("!"));
  CHECK(text(client.receive()) == "!");
}

session settled(const xfuture<stream>& handshake) { return session_of(value(handshake)).value(); }

connect_options asking_for(const std::string& name, const client_context& context) {
  return {.context = context, .server_name = name};
}

identity issued_for(const std::string& common_name, const std::string& names) {
  return issue(common_name, {.names = names, .issuer = &authority()});
}

bool is_resumed(const server_context& server, const connect_options& client) {
  const handshakes both = shake(server, client);
  exchange(both.client.get(), both.server.get());
  CHECK(settled(both.client).resumed() == settled(both.server).resumed());
  return settled(both.client).resumed();
}

std::string thrown_message(const std::function<void()>& call) {
  try {
    call();
  } catch (const exception& thrown) {
    return thrown.what();
  }
  return "none";
}

scratch_directory::scratch_directory() : root_(std::filesystem::temp_directory_path() / "xfuture-tls-XXXXXX") {
  REQUIRE(::mkdtemp(root_.data()) != nullptr);
}

scratch_directory::~scratch_directory() { std::filesystem::remove_all(root_); }

std::string scratch_directory::write(const std::string& name, std::string_view content) const {
  std::ofstream(path(name), std::ios::binary) << content;
  return path(name);
}

manual_peer::manual_peer(stream carrier, SSL_CTX* context)
    : wire(std::move(carrier)), ssl_(SSL_new(context), SSL_free) {
  SSL_set_bio(ssl(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_is_server(ssl()) == 1 ? SSL_set_accept_state(ssl()) : SSL_set_connect_state(ssl());
}

void manual_peer::show(const identity& own) const {
  const auto text = bio_of(own.cert);
  const auto next = [&] {
    return owned_certificate(PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr), X509_free);
  };
  REQUIRE(SSL_use_cert_and_key(ssl(), next().get(), key_of(own.key).get(), nullptr, 1) == 1);
  while (const owned_certificate issuer = next()) SSL_add1_chain_cert(ssl(), issuer.get());
  ERR_clear_error();
}

manual_client::manual_client(stream carrier, int version)
    : manual_peer(std::move(carrier), own(SSL_CTX_new(TLS_client_method()), SSL_CTX_free).get()) {
  SSL_set_security_level(ssl(), 0);
  // As browsers do, whatever the system's configuration prefers.
  SSL_set1_groups_list(ssl(), "X25519:P-256");
  SSL_set_min_proto_version(ssl(), version);
  SSL_set_max_proto_version(ssl(), version);
}

std::string manual_peer::take_records() const { return drain(SSL_get_wbio(ssl())); }

// Sends what OpenSSL has written and, if it wants to read, waits for more. Returns whether to call it again.
bool manual_peer::carry() const {
  ERR_clear_error();
  if (const std::string records = take_records(); !records.empty()) fault(wire.send(records));
  if (!SSL_want_read(ssl())) return false;
  const auto receive = wire.receive();
  if (fault(receive) != "none" || !receive.get()) return false;
  return BIO_write(SSL_get_rbio(ssl()), receive.get()->data(), static_cast<int>(receive.get()->size())) > 0;
}

bool manual_peer::shake_hands() {
  int result = 0;
  do {
    result = SSL_do_handshake(ssl());
  } while (carry());
  return result == 1;
}

std::string manual_peer::encrypt(std::string_view data) const {
  std::size_t count = 0;
  REQUIRE(SSL_write_ex(ssl(), data.data(), data.size(), &count) == 1);
  return take_records();
}

std::string manual_peer::read(std::size_t count) const {
  std::string data(count, '\0');
  std::size_t filled = 0;
  for (std::size_t got = 0; filled < count; filled += std::exchange(got, 0)) {
    if (SSL_read_ex(ssl(), data.data() + filled, count - filled, &got) != 1 && !carry()) break;
  }
  return data.substr(0, filled);
}

}  // namespace xf::tls::test

std::vector<xf::net::test::transport_kind> xf::net::test::transports() {
  return {
      {"tls over tcp", tls::test::listen_and_dial},
      {"tls over memory", [](const stream_options& options) { return tls::test::secure(resolved(make_pipe(options))); },
       true, true},
      {"tls over a test network",
       [](const stream_options& options) {
         return on_a_test_network([options] { return tls::test::listen_and_dial(options); });
       },
       true, true},
  };
}
