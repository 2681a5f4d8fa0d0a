// Certificates: choosing them and verifying them.
#include <openssl/crypto.h>
#include <openssl/err.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "tests/tls/helpers.hpp"

namespace xf::tls::test {
namespace {

/// The client's error, without the operation.
std::string refusal_of(const identity& server, const connect_options& client) {
  const handshakes both = shake(server_of(server), client);
  REQUIRE(fault(both.client) == "protocol");
  CHECK(fault(both.server) == "protocol");
  CHECK(ERR_peek_error() == 0);
  constexpr std::string_view operation = "TLS handshake with memory: ";
  CHECK(message_of(both.client).starts_with(operation));
  return message_of(both.client).substr(operation.size());
}

TEST_CASE("options that make no sense are refused") {
  const identity& good = local_identity();
  CHECK(thrown_kind([&] { server_of(good, {.alpn = {""}}); }) == "argument");
  CHECK(thrown_kind([&] { server_of(good, {.alpn = {std::string(256, 'x')}}); }) == "argument");
  CHECK(thrown_kind([&] { server_of(good, {.alpn = strings(2000, "h2")}); }) == "argument");
  CHECK(thrown_message([&] { client_context({.key_pem = good.key}); }) ==
        "TLS options: there is a key, but no certificate");
  CHECK(thrown_message([&] { client_context({.cert_file = "cert.pem", .cert_pem = good.cert}); }) ==
        "TLS options: cert_file and cert_pem are both set");
  CHECK_THAT(thrown_message([] { server_context::self_signed({"a.test,DNS:b.test"}); }),
             EndsWith("is neither a host name nor an IP address"));

  const loop own;
  for (const std::string& name : strings{"", ".test", "a..test", "a.test:443", std::string("a.test\0b", 8)}) {
    CHECK(fault(shake(server_of(), asking_for(name)).client) == "argument");
  }
  CHECK(fault(shake(server_of(), asking_for("localhost"), {.timeout = 0s}).server) == "argument");
  CHECK(thrown_kind([] { listen("127.0.0.1:0", server_of(), {.max_handshakes = 0}); }) == "argument");
  CHECK(thrown_kind([] { listen("127.0.0.1:0", server_of(), {.handshake_timeout = 0s}); }) == "argument");
}

TEST_CASE("a self-signed context is for this machine, or for the names that it is given") {
  const loop own;
  const server_context local = server_context::self_signed();
  const server_context named = server_context::self_signed({"localhost", "*.a.test", "10.0.0.1"});
  const client_context client({.ca_pem = local.certificate_pem() + named.certificate_pem()});
  for (const char* name : {"localhost", "127.0.0.1", "::1"}) {
    CHECK(fault(shake(local, asking_for(name, client)).client) == "none");
  }
  for (const char* name : {"localhost", "www.a.test", "10.0.0.1"}) {
    CHECK(fault(shake(named, asking_for(name, client)).client) == "none");
  }
  CHECK_THAT(message_of(shake(local, asking_for("www.a.test", client)).client),
             EndsWith("certificate is for localhost, 127.0.0.1, ::1"));
  CHECK(fault(shake(server_context::self_signed(), asking_for("localhost", client)).client) == "protocol");
}

// It must be the first in its process to use OpenSSL.
TEST_CASE("use TLS at exit", "[.]") {
  static constexpr auto use_tls = [] { static_cast<void>(server_context::self_signed()); };
  const int refusal = std::atexit([] { std::thread(use_tls).join(); });
  REQUIRE(refusal == 0);
  // As a WebSocket or another library does, before there is any context.
  REQUIRE(OPENSSL_init_crypto(OPENSSL_INIT_ADD_ALL_DIGESTS, nullptr) == 1);
  use_tls();
}

TEST_CASE("TLS still works while the program exits, whoever used OpenSSL first") {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe").string();
  // NOLINTNEXTLINE(bugprone-command-processor): it runs this very program
  CHECK(std::system(("'" + self + "' 'use TLS at exit' >/dev/null").c_str()) == 0);
}

TEST_CASE("a server that cannot be trusted is refused, with the reason") {
  const loop own;
  const connect_options client = asking_for("localhost");
  const std::string names = "DNS:localhost";
  const identity stranger = issue("stranger", {.is_authority = true});
  const identity lapsed =
      issue("lapsed", {.issuer = &authority(), .is_authority = true, .first_day = -3, .last_day = -2});
  identity from_lapsed = issue("server", {.names = names, .issuer = &lapsed});
  from_lapsed.cert += lapsed.cert;
  identity from_leaf = issue("forged", {.names = names, .issuer = &local_identity()});
  from_leaf.cert += local_identity().cert;

  CHECK(refusal_of(issued_for("localhost", "DNS:other.test"), client) == "certificate is for other.test");
  CHECK(refusal_of(issued_for("a\nb", ""), client) == "certificate is for a?b");
  CHECK(refusal_of(issued_for("x", "DNS:a,DNS:b,DNS:c,DNS:d,DNS:e,IP:::1"), client) ==
        "certificate is for a, b, c, d and 2 more");
  CHECK(refusal_of(issued_for("x", "DNS:w*.a.test"), asking_for("www.a.test")) == "certificate is for w*.a.test");
  CHECK(refusal_of(issued_for("x", "DNS:127.0.0.1"), asking_for("127.0.0.1")) == "certificate is for 127.0.0.1");
  CHECK(refusal_of(issue("server", {.names = names}), client) == "certificate is not trusted: it is self-signed");
  CHECK(refusal_of(issue("server", {.names = names, .issuer = &stranger}), client) ==
        "certificate is not trusted: its issuer is unknown");
  CHECK_THAT(
      refusal_of(issue("server", {.names = names, .issuer = &authority(), .first_day = -3, .last_day = -2}), client),
      StartsWith("certificate expired on 2"));
  CHECK_THAT(
      refusal_of(issue("server", {.names = names, .issuer = &authority(), .first_day = 2, .last_day = 3}), client),
      StartsWith("certificate is not valid until 2"));
  CHECK_THAT(refusal_of(from_lapsed, client), StartsWith("an issuer's certificate expired on"));
  CHECK_THAT(refusal_of(from_leaf, client), StartsWith("an issuer's certificate is not trusted"));
  CHECK(refusal_of(local_identity(), {.server_name = "localhost"}) ==
        "certificate is not trusted: its issuer is unknown");
}

TEST_CASE("verification can be turned off") {
  const loop own;
  const identity expired = issue("other.test", {.first_day = -3, .last_day = -2});
  const handshakes both = shake(server_of(expired), {.context = client_context({.verify = false})});
  CHECK(settled(both.client).peer_subject() == "CN=other.test");
}

TEST_CASE("a client trusts the system's authorities, unless it is given its own") {
  const loop own;
  const scratch_directory files;
  ::setenv("SSL_CERT_FILE", files.write("roots.pem", authority().cert).c_str(), 1);
  const auto restore = on_destruction([] { ::unsetenv("SSL_CERT_FILE"); });
  CHECK(fault(shake(server_of(), asking_for("localhost", client_context())).client) == "none");
  const client_context particular({.ca_pem = issue("stranger").cert});
  CHECK(fault(shake(server_of(), asking_for("localhost", particular)).client) == "protocol");
}

TEST_CASE("the name that a client asks for chooses the certificate") {
  const loop own;
  const server_context server = server_of(
      local_identity(), {.more_certificates = {issued_for("wild", "DNS:*.b.test"),
                                               issued_for("exact", "DNS:WWW.b.test"), issued_for("common.test", ""),
                                               issue("rsa", {.names = "DNS:rsa.test", .rsa_bits = 2048})}});
  const client_context client({.verify = false});
  const auto shown_for = [&](const std::string& name) {
    return settled(shake(server, asking_for(name, client)).client).peer_subject();
  };
  CHECK(shown_for("localhost") == "CN=server");
  CHECK(shown_for("api.b.test") == "CN=wild");
  CHECK(shown_for("www.B.test.") == "CN=exact");
  CHECK(shown_for("common.test") == "CN=common.test");
  CHECK(shown_for("rsa.test") == "CN=rsa");
  for (const char* other : {"b.test", "deep.api.b.test", "unknown", "127.0.0.1", ""}) {
    CHECK(shown_for(other) == "CN=server");
  }
}

TEST_CASE("an RSA and an ECDSA certificate for one name each serve the clients that take their kind") {
  const loop own;
  static const identity rsa = issue("rsa", {.names = "DNS:a.test,DNS:*.b.test", .rsa_bits = 2048});
  const identity ecdsa = issue("ecdsa", {.names = "DNS:a.test,DNS:*.b.test"});
  const int version = GENERATE(TLS1_2_VERSION, TLS1_3_VERSION);
  const auto shown = [&](const server_context& server, const char* name, const char* signatures) -> std::string {
    auto [near, far] = net::make_pipe();
    const auto accepting = accept(far, server);
    manual_client client(near, version);
    if (name != nullptr) SSL_set_tlsext_host_name(client.ssl(), name);
    REQUIRE(SSL_set1_sigalgs_list(client.ssl(), signatures) == 1);
    client.shake_hands();
    if (fault(accepting) != "none") return "refused";
    return EVP_PKEY_get0_type_name(X509_get0_pubkey(SSL_get0_peer_certificate(client.ssl())));
  };
  const auto check_serves_both = [&](const server_context& server, const char* name) {
    CAPTURE(version, name != nullptr ? name : "no name");
    CHECK(shown(server, name, "RSA-PSS+SHA256") == "RSA");
    CHECK(shown(server, name, "ECDSA+SHA256") == "EC");
    CHECK(shown(server, name, "RSA-PSS+SHA256:ECDSA+SHA256") == "EC");
  };
  for (const char* name : std::array<const char*, 4>{"a.test", "www.b.test", "unknown.test", nullptr}) {
    check_serves_both(server_of(ecdsa, {.more_certificates = {rsa}}), name);
    check_serves_both(server_of(rsa, {.more_certificates = {ecdsa}}), name);
  }
  const server_context for_others = server_of(local_identity(), {.more_certificates = {ecdsa, rsa}});
  check_serves_both(for_others, "a.test");
  CHECK(shown(for_others, "localhost", "RSA-PSS+SHA256") == "refused");
  CHECK(shown(for_others, nullptr, "RSA-PSS+SHA256") == "refused");
}

TEST_CASE("a wildcard stands for one label, also if that has an underscore") {
  const loop own;
  const auto accepts = [](const std::string& names, const std::string& name) {
    return fault(shake(server_of(issued_for("x", names)), asking_for(name)).client) == "none";
  };
  CHECK(accepts("DNS:*.shop.test", "my_team.shop.test"));
  CHECK(accepts("DNS:*.SHOP.test", "_Team.shop.test."));
  CHECK(accepts("DNS:*.my_shop.test", "www.my_shop.test"));
  CHECK(accepts("DNS:my_team.shop.test", "my_team.shop.test"));
  CHECK_FALSE(accepts("DNS:*.shop.test", "my_team.eu.shop.test"));
  CHECK_FALSE(accepts("DNS:*.shop.test", "www.my_team.shop.test"));
  CHECK_FALSE(accepts("DNS:*.shop.test", "my_team.other.test"));
  CHECK_FALSE(accepts("DNS:my-team.shop.test,DNS:my*.shop.test", "my_team.shop.test"));
  CHECK_FALSE(accepts("DNS:*.test", "my_team.test"));
  CHECK_FALSE(accepts("DNS:*", "my_team"));
}

TEST_CASE("a server may ask for a client's certificate, or insist on one") {
  const loop own;
  const bool insists = GENERATE(true, false);
  const server_context server =
      server_of(local_identity(), {.more_certificates = {issued_for("other", "DNS:other.test")},
                                   .client_ca_pem = authority().cert,
                                   .require_client_certificate = insists});
  const std::string name = GENERATE("localhost", "other.test");
  const auto showing = [&](const identity& who) {
    return asking_for(name, client_context({.ca_pem = authority().cert, .cert_pem = who.cert + who.key}));
  };
  const identity known = issued_for("Zoë", "");
  const connect_options member = showing(known);
  CHECK_FALSE(is_resumed(server, member));
  const session again = settled(shake(server, member).server);
  CHECK(again.resumed());
  CHECK(again.peer_subject() == "CN=Zoë");
  CHECK(again.peer_certificate_pem() == known.cert);

  const handshakes stranger = shake(server, showing(issue("stranger")));
  CHECK_THAT(message_of(stranger.server), EndsWith("certificate is not trusted: it is self-signed"));
  // In TLS 1.3 the client has finished before the server has judged it.
  CHECK(message_of(stranger.client.get().receive()) == "receive from memory: the peer sent the TLS alert: unknown ca");

  const handshakes nameless = shake(server, asking_for(name));
  if (insists) {
    CHECK_THAT(message_of(nameless.server), EndsWith("peer did not return a certificate"));
  } else {
    CHECK(settled(nameless.server).peer_subject().empty());
    CHECK(settled(nameless.server).peer_certificate_pem().empty());
  }
}

TEST_CASE("the server's order decides the application protocol") {
  const loop own;
  const server_context server = server_of(local_identity(), {.alpn = {"h2", "http/1.1"}});
  const auto agreed = [](const server_context& with, const strings& offered, const strings& replacement = {}) {
    const handshakes both =
        shake(with, {.context = trusting_client(), .server_name = "localhost", .alpn = offered}, {.alpn = replacement});
    if (fault(both.client) != "none") return message_of(both.client);
    CHECK(settled(both.client).alpn() == settled(both.server).alpn());
    return std::string(settled(both.client).alpn());
  };
  CHECK(agreed(server, {"http/1.1", "h2"}) == "h2");
  CHECK(agreed(server, {"other", "http/1.1"}) == "http/1.1");
  CHECK(agreed(server, {"h2", "http/1.1"}, {"http/1.1"}) == "http/1.1");
  CHECK(agreed(server, {}).empty());
  CHECK(agreed(server_of(), {"h2"}).empty());
  CHECK_THAT(agreed(server, {"other"}), EndsWith("the peer sent the TLS alert: no application protocol"));
}

TEST_CASE("a session says what was settled, on any thread, and outlives its stream") {
  std::optional<session> kept;
  stream closed_stream;
  {
    const loop own;
    CHECK_FALSE(session_of(net::make_pipe().first));
    CHECK(thrown_kind([] { session_of(stream()); }) == "state");
    CHECK(settled(shake(server_of(), asking_for("127.0.0.1")).server).server_name().empty());
    const handshakes both = shake(server_of(), asking_for("localhost"));
    CHECK(settled(both.server).server_name() == "localhost");
    closed_stream = both.client.get();
  }
  std::jthread([&] { kept = session_of(std::exchange(closed_stream, {})); }).join();
  REQUIRE(kept);
  CHECK(sizeof(session) == sizeof(void*));
  CHECK(kept->version() == "TLSv1.3");
  CHECK(kept->cipher() == "TLS_AES_128_GCM_SHA256");
  CHECK(kept->server_name() == "localhost");
  CHECK(kept->peer_subject() == "CN=server");
  CHECK_FALSE(kept->resumed());
}

TEST_CASE("a session is resumed only by its own client, for its own name") {
  const loop own;
  const server_context server = server_of();
  const client_context client = trusting_client();
  CHECK_FALSE(is_resumed(server, asking_for("localhost", client)));
  CHECK(is_resumed(server, asking_for("localhost", client)));
  CHECK(is_resumed(server, asking_for("localhost", client)));
  CHECK(fault(shake(server, asking_for("other.test", client)).client) == "protocol");
  CHECK_FALSE(is_resumed(server, asking_for("127.0.0.1", client)));
  CHECK_FALSE(is_resumed(server, asking_for("localhost")));
  CHECK_FALSE(is_resumed(server_of(), asking_for("localhost", client)));

  const client_context forgetful({.ca_pem = authority().cert, .resume = false});
  for (int round = 0; round < 2; ++round) CHECK_FALSE(is_resumed(server, asking_for("localhost", forgetful)));
}

TEST_CASE("a client forgets its oldest sessions") {
  const loop own;
  const server_context server = server_of();
  const client_context client({.verify = false});
  for (int number = 0; number <= 256; ++number) is_resumed(server, asking_for("n" + std::to_string(number), client));
  CHECK(is_resumed(server, asking_for("n1", client)));
  CHECK_FALSE(is_resumed(server, asking_for("n0", client)));
}

TEST_CASE("a client keeps 16 sessions for one server") {
  const loop own;
  const server_context server = server_of();
  const connect_options client = asking_for("localhost");
  // A ticket is for one use, and all these start before any brings a new one.
  const auto resumed_of_17 = [&] {
    std::vector<handshakes> all;
    for (int count = 0; count < 17; ++count) {
      auto [near, far] = net::make_pipe();
      all.push_back({connect(std::move(near), client), accept(std::move(far), server)});
    }
    for (const handshakes& both : all) exchange(both.client.get(), both.server.get());
    return std::ranges::count_if(all, [](const handshakes& both) { return settled(both.client).resumed(); });
  };
  CHECK(resumed_of_17() == 0);
  CHECK(resumed_of_17() == 16);
}

xfuture<session> visit(server_context server, connect_options client) {
  auto [near, far] = net::make_pipe();
  xfuture<stream> accepting = accept(std::move(far), server);
  const stream visitor = co_await connect(std::move(near), client);
  const stream host = co_await std::move(accepting);
  co_await host.send("welcome");
  co_await visitor.receive();
  visitor.abort();
  co_return session_of(visitor).value();
}

TEST_CASE("a session is resumed on every worker, also after its connection was aborted") {
  const runtime workers(3);
  const server_context server = server_of();
  const connect_options client = asking_for("localhost");
  for (int round = 0; round < 4; ++round) {
    CHECK(value(workers.spawn([&] { return visit(server, client); })).resumed() == (round != 0));
  }
}

TEST_CASE("a reload changes the certificate for new handshakes, and keeps the old one if the new one is bad") {
  const loop own;
  const scratch_directory files;
  const server_context server = server_context::from_files(files.write("cert.pem", local_identity().cert),
                                                           files.write("key.pem", local_identity().key));
  const connect_options client = asking_for("localhost");
  const handshakes earlier = shake(server, client);
  exchange(earlier.client.get(), earlier.server.get());
  auto [near, far] = net::make_pipe();
  const auto under_way = accept(far, server);

  const identity renewed = issued_for("renewed", "DNS:localhost");
  files.write("cert.pem", renewed.cert);
  CHECK_THAT(thrown_message([&] { server.reload(); }),
             EndsWith("does not match the certificate " + files.path("cert.pem")));
  CHECK(settled(shake(server, asking_for("localhost")).client).peer_subject() == "CN=server");

  files.write("key.pem", renewed.key);
  server_context(server).reload();
  CHECK(server.certificate_pem() == renewed.cert);
  CHECK(settled(shake(server, client).client).peer_subject() == "CN=renewed");
  CHECK(settled(connect(near, asking_for("localhost"))).peer_subject() == "CN=server");
  CHECK(fault(under_way) == "none");
  exchange(earlier.client.get(), earlier.server.get());
}

TEST_CASE("two workers may be the first to use a context at the same time") {
  const runtime workers(2);
  const server_context server = server_context::self_signed();
  for (int round = 0; round < 100; ++round) {
    const connect_options client = asking_for("localhost", client_context({.ca_pem = server.certificate_pem()}));
    const auto first_use = [&] { return visit(server, client); };
    const std::array visits = {workers.at(0).spawn(first_use), workers.at(1).spawn(first_use)};
    for (const auto& each : visits) CHECK(fault(each) == "none");
  }
}

TEST_CASE("workers shake hands while another thread reloads") {
  const runtime workers(2);
  const server_context server = server_of();
  const connect_options client = asking_for("localhost");
  std::vector<xfuture<session>> visits;
  for (int round = 0; round < 40; ++round) {
    visits.push_back(workers.spawn([&] { return visit(server, client); }));
    server.reload();
  }
  for (const auto& each : visits) CHECK(value(each).peer_subject() == "CN=server");
}

}  // namespace
}  // namespace xf::tls::test
