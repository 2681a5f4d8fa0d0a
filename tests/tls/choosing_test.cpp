// Contexts that choose a certificate for each handshake, and answer TLS-ALPN-01.
#include <stdexcept>

#include "tests/tls/helpers.hpp"

namespace xf::tls::test {
namespace {

certificate loaded(const identity& given) { return certificate::from_pem(given.cert, given.key); }

std::string subject_served(const server_context& server, const std::string& name) {
  return settled(shake(server, asking_for(name, client_context({.verify = false}))).client).peer_subject();
}

TEST_CASE("a chooser's certificate comes first, then the files, and a client with neither is refused") {
  const loop own;
  const scratch_directory folder;
  const identity spare = issued_for("spare", "DNS:spare.test");
  const identity files{folder.write("cert", spare.cert), folder.write("key", spare.key)};
  std::optional<certificate> latest = loaded(issued_for("first", "DNS:a.test"));
  const auto choose = [&](const client_hello& hello) {
    if (hello.server_name == "throws.test") throw std::runtime_error("the table is gone");
    return hello.server_name == "a.test" ? latest : std::nullopt;
  };
  const server_context alone = choosing_context(choose);
  const server_context backed = choosing_context(choose, {.more_certificates = {files}});

  CHECK(subject_served(alone, "A.test") == "CN=first");
  latest = loaded(issued_for("second", "DNS:a.test"));
  CHECK(subject_served(backed, "a.test") == "CN=second");
  CHECK(subject_served(backed, "b.test") == "CN=spare");
  CHECK(subject_served(backed, "127.0.0.1") == "CN=spare");
  CHECK_THAT(message_of(shake(alone, asking_for("b.test")).client), EndsWith("unrecognized name"));
  CHECK(fault(shake(alone, asking_for("127.0.0.1")).client) == "protocol");
  CHECK_THAT(message_of(shake(backed, asking_for("throws.test")).client), EndsWith("internal error"));

  CHECK(alone.certificate_pem().empty());
  backed.reload();
  CHECK(subject_served(backed, "a.test") == "CN=second");
  CHECK(thrown_kind([] { choosing_context({}); }) == "argument");
}

TEST_CASE("a client that checks a challenge needs no certificate, and gets neither a stream nor a session") {
  const loop own;
  const protocol_version version = GENERATE(protocol_version::tls1_2, protocol_version::tls1_3);
  const server_context server = choosing_context(
      [](const client_hello& hello) -> std::optional<certificate> {
        if (hello.server_name != "a.test") return std::nullopt;
        return hello.is_acme_challenge ? certificate::for_acme_challenge("a.test", "token.thumbprint")
                                       : loaded(issued_for("real", "DNS:a.test"));
      },
      {.alpn = {"h2"}, .client_ca_pem = authority().cert});
  connect_options client = asking_for("a.test", client_context({.verify = false, .max_version = version}));
  client.alpn = {"acme-tls/1"};

  const handshakes checked = shake(server, client);
  CHECK(settled(checked.client).alpn() == "acme-tls/1");
  CHECK(settled(checked.client).peer_subject() == "CN=a.test");
  CHECK_THAT(message_of(checked.server), EndsWith("the client only checked an ACME challenge"));
  fault(checked.client.get().receive());  // which would take a ticket

  client.alpn = {"acme-tls/1", "h2"};
  CHECK_THAT(message_of(shake(server, client).server), Catch::Matchers::Contains("certificate"));
  client.alpn = {"acme-tls/1"};
  CHECK(fault(shake(server_of(local_identity(), {.alpn = {"h2"}}), client).client) == "protocol");
  client.server_name = "b.test";
  CHECK(fault(shake(server, client).client) == "protocol");
}

TEST_CASE("the metrics show the earliest expiry for each name") {
  const identity longer = issue("a", {.names = "DNS:A.test,DNS:b.test", .last_day = 9});
  const certificate shorter = loaded(issue("b", {.names = "DNS:b.test", .last_day = 2}));
  const certificate first = certificates_of(server_of(longer)).at(0);
  CHECK(std::chrono::round<std::chrono::days>(first.valid_until() - first.valid_from()).count() == 10);

  const metric_registry metrics;
  report_expiry(metrics, {shorter, first});
  const auto shown = [&](const char* name) {
    return std::chrono::seconds(static_cast<long>(expiry_gauge(metrics).with(name, "static").value()));
  };
  CHECK(shown("a.test") == first.valid_until().time_since_epoch());
  CHECK(shown("b.test") == shorter.valid_until().time_since_epoch());
}

}  // namespace
}  // namespace xf::tls::test
