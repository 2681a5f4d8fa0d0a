// How long a session lasts, and what may happen in one after its handshake. The other side is plain OpenSSL.
#include <atomic>
#include <ctime>

#include "tests/tls/helpers.hpp"

namespace {
std::atomic<std::time_t> seconds_skipped{0};
}

// It stands in for the C library's, in OpenSSL too.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" std::time_t time(std::time_t* copy) noexcept {
  timespec real{};
  ::clock_gettime(CLOCK_REALTIME, &real);
  const std::time_t now = real.tv_sec + seconds_skipped;
  if (copy != nullptr) *copy = now;
  return now;
}

namespace xf::tls::test {
namespace {

/// Moves the time of day, until it is destroyed. The shared certificates last only a day, so it brings its own.
struct calendar {
  calendar() = default;
  calendar(const calendar&) = delete;
  calendar& operator=(const calendar&) = delete;
  ~calendar() { seconds_skipped = 0; }

  void skip(std::chrono::seconds time) const { seconds_skipped += time.count(); }

  /// For localhost, with the certificate of an issuer below `root`.
  identity lasting(long days, long days_of_issuer = 9) const {
    const identity issuer = issue("issuer", {.issuer = &root, .is_authority = true, .last_day = days_of_issuer});
    identity leaf = issue("localhost", {.issuer = &issuer, .last_day = days});
    leaf.cert += issuer.cert;
    return leaf;
  }

  const identity root = issue("root", {.is_authority = true, .last_day = 9});
};

/// A client that always offers the last session that it was given.
struct returning_client {
  /// "full", "resumed", or why the server refused.
  std::string visit(const server_context& server) {
    auto [near, far] = net::make_pipe();
    const auto accepting = accept(far, server);
    manual_client client(near, version);
    if (own) client.show(*own);
    if (kept) SSL_set_session(client.ssl(), kept.get());
    client.shake_hands();
    if (fault(accepting) != "none") return message_of(accepting);
    value(accepting.get().send("!"));
    REQUIRE(client.read(1) == "!");
    kept.reset(SSL_SESSION_dup(SSL_get_session(client.ssl())));
    return settled(accepting).resumed() ? "resumed" : "full";
  }

  /// A ticket starts with the name of the key that sealed it.
  std::string name_of_ticket_key() const {
    const unsigned char* ticket = nullptr;
    std::size_t size = 0;
    SSL_SESSION_get0_ticket(kept.get(), &ticket, &size);
    REQUIRE(size > 16);
    return {ticket, ticket + 16};
  }

  int version;
  std::optional<identity> own = {};
  std::unique_ptr<SSL_SESSION, decltype(&SSL_SESSION_free)> kept{nullptr, SSL_SESSION_free};
};

/// A server that resumes whatever it can decrypt, for a week.
struct lenient_server {
  lenient_server(int version, identity shown) : own(std::move(shown)) {
    SSL_CTX_set_max_proto_version(context.get(), version);
    SSL_CTX_set_timeout(context.get(), 7L * 24 * 60 * 60);
    SSL_CTX_set_session_ticket_cb(context.get(), nullptr, judge_ticket, this);
  }

  static SSL_TICKET_RETURN judge_ticket(SSL* ssl, SSL_SESSION* /*session*/, const unsigned char* /*name*/,
                                        std::size_t /*size*/, SSL_TICKET_STATUS status, void* self) {
    auto& server = *static_cast<lenient_server*>(self);
    if (status == SSL_TICKET_EMPTY) return SSL_TICKET_RETURN_IGNORE_RENEW;
    ++server.offers;
    if (server.verdict) return *server.verdict;
    return SSL_version(ssl) == TLS1_3_VERSION ? SSL_TICKET_RETURN_USE_RENEW : SSL_TICKET_RETURN_USE;
  }

  /// "full", "resumed", or why the client failed.
  std::string host(const connect_options& client) const {
    auto [near, far] = net::make_pipe();
    const auto connecting = connect(near, client);
    manual_peer server(far, context.get());
    server.show(own);
    server.shake_hands();
    if (fault(connecting) != "none") return message_of(connecting);
    value(server.wire.send(server.encrypt("!")));
    REQUIRE(text(connecting.get().receive()) == "!");
    return settled(connecting).resumed() ? "resumed" : "full";
  }

  identity own;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  std::optional<SSL_TICKET_RETURN> verdict;
  int offers = 0;
};

bool tells_of_expiry(const std::string& outcome) { return outcome.find("certificate expired on") != std::string::npos; }

TEST_CASE("a client's session ends when its certificate or that of its issuer expires") {
  const loop own;
  const calendar days;
  returning_client client{GENERATE(TLS1_2_VERSION, TLS1_3_VERSION)};
  client.own = GENERATE(false, true) ? days.lasting(1) : days.lasting(9, 1);
  const server_context server = server_of(days.lasting(9), {.client_ca_pem = days.root.cert});
  days.skip(23h + 30min);
  CHECK(client.visit(server) == "full");
  days.skip(20min);
  CHECK(client.visit(server) == "resumed");
  days.skip(20min);
  CHECK(tells_of_expiry(client.visit(server)));
}

TEST_CASE("a server whose certificate expires ends its sessions, and warns once") {
  const loop own;
  const calendar days;
  returning_client client{GENERATE(TLS1_2_VERSION, TLS1_3_VERSION)};
  const server_context server = server_of(days.lasting(1));
  const captured_log logged;
  days.skip(23h + 30min);
  CHECK(client.visit(server) == "full");
  CHECK(client.visit(server) == "resumed");
  CHECK(logged.lines.empty());
  for (int round = 0; round < 2; ++round) {
    days.skip(40min);
    CHECK(client.visit(server) == "full");
  }
  REQUIRE(logged.lines.size() == 1);
  CHECK_THAT(logged.lines[0], StartsWith("TLS: the certificate CN=localhost expired on"));
}

TEST_CASE("a client does not resume past the expiry of the server's certificate or that of its issuer") {
  const loop own;
  const calendar days;
  const int version = GENERATE(TLS1_2_VERSION, TLS1_3_VERSION);
  const lenient_server server(version, GENERATE(false, true) ? days.lasting(1) : days.lasting(9, 1));
  const connect_options client = asking_for("localhost", client_context({.ca_pem = days.root.cert}));
  days.skip(23h + 30min);
  CHECK(server.host(client) == "full");
  days.skip(20min);
  CHECK(server.host(client) == "resumed");
  days.skip(20min);
  CHECK(tells_of_expiry(server.host(client)));
}

TEST_CASE("a session lasts a day on either side, however often it earns a new ticket") {
  const loop own;
  const calendar days;
  returning_client other_client{TLS1_3_VERSION};
  const server_context server = server_of(days.lasting(9));
  const lenient_server other_server(TLS1_3_VERSION, days.lasting(9));
  const connect_options client = asking_for("localhost", client_context({.ca_pem = days.root.cert}));
  for (int visit = 0; visit < 17; ++visit) {
    CAPTURE(visit);
    const std::string expected = visit % 15 == 0 ? "full" : "resumed";
    CHECK(other_client.visit(server) == expected);
    CHECK(other_server.host(client) == expected);
    days.skip(100min);
  }
}

TEST_CASE("the key of the tickets changes every two hours, and a change cuts no ticket short") {
  const loop own;
  const calendar days;
  const int version = GENERATE(TLS1_2_VERSION, TLS1_3_VERSION);
  const server_context server = server_of(days.lasting(9));
  std::array<returning_client, 3> clients{{{version}, {version}, {version}}};
  CHECK(clients[0].visit(server) == "full");
  days.skip(110min);
  CHECK(clients[1].visit(server) == "full");
  CHECK(clients[1].name_of_ticket_key() == clients[0].name_of_ticket_key());
  days.skip(110min);
  CHECK(clients[2].visit(server) == "full");
  CHECK(clients[2].name_of_ticket_key() != clients[0].name_of_ticket_key());
  CHECK(clients[1].visit(server) == "resumed");
  days.skip(30min);
  CHECK(clients[0].visit(server) == "full");
}

TEST_CASE("a session whose resumption fails or is declined is not offered again") {
  const loop own;
  lenient_server server(GENERATE(TLS1_2_VERSION, TLS1_3_VERSION), local_identity());
  const connect_options client = asking_for("localhost");
  CHECK(server.host(client) == "full");

  SECTION("with an alert") {
    // Not by SSL_TICKET_RETURN_ABORT, after which OpenSSL leaks the session in TLS 1.3.
    server.verdict = SSL_TICKET_RETURN_IGNORE;
    SSL_CTX_set_cert_cb(server.context.get(), [](SSL*, void*) { return 0; }, nullptr);
    CHECK_THAT(server.host(client), EndsWith("internal error"));
    SSL_CTX_set_cert_cb(server.context.get(), nullptr, nullptr);
  }
  SECTION("with a full handshake that brings no new ticket") {
    server.verdict = SSL_TICKET_RETURN_IGNORE;
    SSL_CTX_set_session_cache_mode(server.context.get(), SSL_SESS_CACHE_OFF);
    CHECK(server.host(client) == "full");
  }
  SECTION("by closing") {
    auto [near, far] = net::make_pipe();
    const auto connecting = connect(near, client);
    value(far.receive());
    value(far.close());
    CHECK(fault(connecting) != "none");
  }
  SECTION("by silence") {
    auto [near, far] = net::make_pipe();
    const auto connecting = connect(near, client);
    value(far.receive());
    connecting.cancel();
    CHECK(outcome(connecting) == cancelled);
  }
  server.offers = 0;
  CHECK(server.host(client) == "full");
  CHECK(server.offers == 0);
}

TEST_CASE("a client shows its certificate when it is asked after the handshake, but not in HTTP/2") {
  const loop own;
  const std::string protocol = GENERATE("http/1.1", "h2");
  const bool has_certificate = GENERATE(true, false);
  const identity alice = issued_for("alice", "");
  const client_context client({.ca_pem = authority().cert, .cert_pem = has_certificate ? alice.cert + alice.key : ""});

  const lenient_server settings(TLS1_3_VERSION, local_identity());
  SSL_CTX_set_verify(settings.context.get(), SSL_VERIFY_PEER | SSL_VERIFY_POST_HANDSHAKE,
                     [](int, X509_STORE_CTX*) { return 1; });
  const auto take_first = [](SSL*, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                             unsigned, void*) {
    *size = offered[0];
    *chosen = offered + 1;
    return SSL_TLSEXT_ERR_OK;
  };
  SSL_CTX_set_alpn_select_cb(settings.context.get(), take_first, nullptr);
  auto [near, far] = net::make_pipe();
  const auto connecting = connect(near, {.context = client, .server_name = "localhost", .alpn = {protocol, "other"}});
  manual_peer server(far, settings.context.get());
  server.show(settings.own);
  REQUIRE(server.shake_hands());
  const stream secure = value(connecting);
  value(secure.send("GET"));
  CHECK(server.read(3) == "GET");
  CHECK(SSL_get0_peer_certificate(server.ssl()) == nullptr);

  REQUIRE(SSL_verify_client_post_handshake(server.ssl()) == 1);
  value(server.wire.send(server.encrypt("?")));
  if (protocol == "h2") {
    const auto receive = secure.receive();
    CHECK(fault(receive) == "protocol");
    CHECK_THAT(message_of(receive), EndsWith("after the handshake, which HTTP/2 forbids"));
    CHECK(server.read(1).empty());
  } else {
    CHECK(text(secure.receive()) == "?");
    value(secure.send("!"));
    CHECK(server.read(1) == "!");
  }
  const X509* const shown = SSL_get0_peer_certificate(server.ssl());
  CHECK((shown != nullptr) == (has_certificate && protocol != "h2"));
  if (shown != nullptr) CHECK(X509_cmp(shown, certificate_of(alice.cert).get()) == 0);
}

}  // namespace
}  // namespace xf::tls::test
