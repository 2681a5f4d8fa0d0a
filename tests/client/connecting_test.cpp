// Names, certificates and proxies.
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdlib>
#include <map>

#include <xfuture/net.hpp>
#include <xfuture/tls.hpp>

#include "core/internal/descriptor.hpp"
#include "http/src/client/proxy_choice.hpp"
#include "tests/client/rig.hpp"

namespace xf::http::client_test {
namespace {

/// Sets the variables for proxies to `values`, and afterwards puts the old ones back.
class proxy_variables {
 public:
  explicit proxy_variables(const std::map<std::string, std::string>& values) {
    for (const char* name :
         {"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"}) {
      const char* const earlier = std::getenv(name);
      earlier_[name] = earlier != nullptr ? earlier : "";
      ::setenv(name, values.contains(name) ? values.at(name).c_str() : "", 1);
    }
  }
  proxy_variables(const proxy_variables&) = delete;
  proxy_variables& operator=(const proxy_variables&) = delete;
  ~proxy_variables() {
    for (const auto& [name, value] : earlier_) ::setenv(name.c_str(), value.c_str(), 1);
  }

 private:
  std::map<std::string, std::string> earlier_;
};

std::string proxy_for(const client_options& options, std::string_view where) {
  const detail::proxy_choice choice(options);
  const detail::proxy_server* const chosen = choice.proxy_for(detail::url::parse(where));
  return chosen != nullptr ? chosen->address.host_and_port() : "direct";
}

/// Holds a port and never listens on it.
struct refusing_site {
  refusing_site() {
    sockaddr_in local{};
    local.sin_family = AF_INET;
    local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof local;
    REQUIRE(::bind(held.get(), reinterpret_cast<sockaddr*>(&local), size) == 0);
    REQUIRE(::getsockname(held.get(), reinterpret_cast<sockaddr*>(&local), &size) == 0);
    url = "http://127.0.0.1:" + std::to_string(ntohs(local.sin_port));
  }

  xf::detail::descriptor held{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string url;
};

xfuture<void> deny_every_name(net::udp_socket socket) {
  for (;;) {
    const net::packet question = co_await socket.receive();
    std::string reply = question.data.text();
    reply.replace(2, 2, "\x81\x83");
    const net::packet denial{reply, question.peer};
    co_await socket.send(denial);
  }
}

}  // namespace

TEST_CASE("an unknown name and a refused connection name their phase and their host") {
  const loop own;
  const net::udp_socket names = net::bind_udp("127.0.0.1:0");
  const xfuture<void> denying = deny_every_name(names);
  socket_site site(version::http1);
  const client web(site.aimed(
      {.resolver = net::resolver({.name_servers = {names.local().text()}, .hosts = {{"known.test", {"127.0.0.1"}}}})}));
  const xf::error unknown = failure_of(web.get("http://unknown.test/a"));
  CHECK(summary_of(unknown) == "not_found, resolving, not sent");
  CHECK_THAT(std::string(unknown.message()),
             StartsWith("GET http://unknown.test/a: while looking up the name (not sent): "));

  const refusing_site nobody;
  const std::string port = std::to_string(site.server.port());
  const xf::error refused = failure_of(web.post(nobody.url, "x"));
  CHECK(summary_of(refused) == "io, connecting, not sent");
  CHECK(refused.code() == std::errc::connection_refused);
  CHECK(seen_field(web.get("http://known.test:" + port + "/inspect/").get(), "host") == "known.test:" + port);
  CHECK(summary_of(web.get("/redirect/302?to=" + nobody.url)) == "io, connecting, sent");
}

TEST_CASE("a certificate must be trusted and for the host, and an address gets no SNI") {
  const loop own;
  router app;
  app.get("/", [](const request& req) { return text("name: " + std::string(req.tls()->server_name())); });
  socket_site site(version::http1_over_tls, app);
  const std::string port = ':' + std::to_string(site.server.port());
  const net::resolver local({.hosts = {{"*", {"127.0.0.1"}}}});
  const client web(site.aimed({.resolver = local}));
  CHECK(web.get("https://127.0.0.1" + port).get().text() == "name: ");
  CHECK(web.get("https://other.test" + port).get().text() == "name: other.test");

  const xf::error wrong = failure_of(web.get("https://wrong.test" + port));
  CHECK(summary_of(wrong) == "protocol, securing, not sent");
  CHECK(contains(wrong.message(), "certificate is for"));
  const tls::client_context stranger({.ca_pem = tls::server_context::self_signed().certificate_pem()});
  CHECK(contains(failure_of(client(site.aimed({.tls = stranger})).get("/")).message(), "certificate is not trusted"));
  CHECK(contains(failure_of(memory_site(version::http1_over_tls).get("https://127.0.0.2/")).message(),
                 "certificate is for"));
}

TEST_CASE("HTTPS redirects to HTTP only if that is allowed") {
  const loop own;
  socket_site secure(version::http1_over_tls);
  const socket_site plain(version::http1);
  const std::string path = "/redirect/302?to=" + plain.url("/plaintext");
  CHECK(summary_of(client(secure.aimed()).get(path)) == "permission, redirecting, sent");
  CHECK(client(secure.aimed({.allow_downgrade = true})).get(path).get().status() == 200);
}

TEST_CASE("HTTP goes to a proxy in the absolute form, and its credentials go no further") {
  scripted rig({.proxy = "u:p@proxy.test:3128", .no_proxy = "direct.test"});
  const xfuture<response> asked = rig.client.get("http://me:pw@far.test/a?b");
  const net::stream proxy = rig.accept();
  const std::string head =
      scripted::answer(proxy, "HTTP/1.1 302 X\r\nLocation: //direct.test\r\nContent-Length: 0\r\n\r\n");
  CHECK_THAT(head, StartsWith("GET http://far.test/a?b HTTP/1.1\r\nHost: far.test\r\n"));
  CHECK(contains(head, "Proxy-Authorization: Basic dTpw\r\n"));
  const std::string direct = scripted::answer(rig.accept(), ok_reply);
  CHECK_THAT(direct, StartsWith("GET / HTTP/1.1\r\n"));
  CHECK_FALSE(contains(direct, "Authorization"));
  CHECK(asked.get().text() == "ok");
  CHECK(rig.dialled == strings{"proxy.test:3128", "direct.test:80"});
}

TEST_CASE("HTTPS goes through a tunnel, also of a proxy that itself speaks TLS") {
  const bool secure_proxy = GENERATE(false, true);
  scripted rig({.tls = trusting(), .proxy = secure_proxy ? "https://u:p@other.test" : "http://u:p@other.test"});
  const xfuture<response> asked = rig.client.get("https://localhost/a");
  net::stream link = rig.accept();
  if (secure_proxy) link = tls::accept(std::move(link), certificate()).get();
  CHECK(scripted::answer(link, "HTTP/1.1 100 X\r\n\r\nHTTP/1.1 200") ==
        "CONNECT localhost:443 HTTP/1.1\r\nHost: localhost:443\r\nProxy-Authorization: Basic dTpw\r\nUser-Agent: "
        "xfuture\r\n\r\n");
  rig.loop.advance(1ms);
  xfuture<void> sent = link.send(" OK\r\n\r\n");
  const net::stream inside = tls::accept(std::move(link), certificate()).get();
  const std::string head = scripted::answer(inside, ok_reply);
  CHECK_THAT(head, StartsWith("GET /a HTTP/1.1\r\n"));
  CHECK_FALSE(contains(head, "Authorization"));
  CHECK(asked.get().text() == "ok");
}

TEST_CASE("a proxy that refuses, breaks off or stays silent fails the request") {
  const std::vector<std::pair<std::string, std::string>> examples = {
      {"HTTP/1.1 407 X\r\nContent-Length: 0\r\n\r\n", "permission, tunnelling, not sent"},
      {"HTTP/1.1 502 X\r\n\r\n", "io, tunnelling, not sent"},
      {"nonsense\r\n\r\n", "protocol, tunnelling, not sent"},
      {"HTTP/1.1 200 closes", "closed, tunnelling, not sent"},
      {"", "timeout, tunnelling, not sent"},
      {"HTTP/1.1 200 OK\r\n\r\n", "timeout, securing, not sent"},
  };
  scripted rig({.tls = trusting(), .proxy = "proxy.test", .connect_timeout = 5s});
  for (const auto& [reply, summary] : examples) {
    const xfuture<response> asked = rig.client.get("https://localhost/");
    const net::stream proxy = rig.accept();
    scripted::answer(proxy, reply);
    if (reply.ends_with("closes")) proxy.close().get();
    CHECK(summary_of(asked) == summary);
  }
  CHECK(rig.loop.elapsed() < 11s);
}

TEST_CASE("the environment chooses a proxy unless the options do") {
  {
    const proxy_variables set(
        {{"http_proxy", "a.test:1"}, {"HTTPS_PROXY", "http://b.test:2"}, {"NO_PROXY", "near.test"}});
    CHECK(proxy_for({}, "http://far.test") == "a.test:1");
    CHECK(proxy_for({}, "https://far.test") == "b.test:2");
    CHECK(proxy_for({}, "https://near.test") == "direct");
    CHECK(proxy_for({.no_proxy = ""}, "https://near.test") == "b.test:2");
    CHECK(proxy_for({.proxy = ""}, "https://far.test") == "direct");
  }
  const proxy_variables set({{"HTTP_PROXY", "a.test:1"}, {"https_proxy", "ftp://b.test"}});
  CHECK(proxy_for({}, "http://far.test") == "direct");
  CHECK(thrown_kind([] { proxy_for({}, "https://far.test"); }) == "argument");
  CHECK(thrown_kind([] { client({.proxy = "ftp://b.test"}); }) == "argument");
}

TEST_CASE("a proxy without a port is on 1080, or with TLS on 443") {
  for (const char* proxy : {"p.test", "p.test:", "http://u:p@p.test/", "socks5h://p.test"}) {
    CHECK(proxy_for({.proxy = proxy, .no_proxy = ""}, "http://a.test") == "p.test:1080");
  }
  CHECK(proxy_for({.proxy = "[::1]", .no_proxy = ""}, "http://a.test") == "[::1]:1080");
  CHECK(proxy_for({.proxy = "p.test:80", .no_proxy = ""}, "http://a.test") == "p.test:80");
  CHECK(proxy_for({.proxy = "HTTPS://p.test", .no_proxy = ""}, "http://a.test") == "p.test:443");
}

TEST_CASE("a bad proxy is refused without a part of its password") {
  const std::string too_long = "socks5://u:4711" + std::string(252, 'x') + "@p.test";
  for (const char* proxy : {"u:4711/x@p.test", "http://u:4711#x@p.test", "u:4711?@p.test", "ftp://u:4711@p.test",
                            "u:4711@p.test:x", "u:4711%00@p.test", "u:4711@", too_long.c_str()}) {
    CHECK_THROWS_WITH(client({.proxy = proxy}), StartsWith("proxy: ") && !Catch::Matchers::Contains("4711"));
  }
}

TEST_CASE("a SOCKS proxy that refuses, breaks off or stays silent fails the request") {
  using namespace std::string_literals;
  const std::string logged_in = "\5\2\1\0"s;
  const auto [scheme, reply, kind, words] = GENERATE_COPY(table<std::string, std::string, std::string, std::string>({
      {"socks5h", "\5\xFF", "permission", "no login by password"},
      {"socks5h", "\5\2\1\1", "permission", "refused the user or the password"},
      {"socks5h", logged_in + "\5\2\0\1"s, "permission", "rules"},
      {"socks5h", logged_in + "\5\5\0\1"s, "io", "connection was refused"},
      {"socks5h", logged_in + "\5\xFF\0\1"s, "io", "it failed"},
      {"socks5h", logged_in + "\5\0\0\7"s, "protocol", "unknown kind of address"},
      {"socks5h", logged_in + "\5\0\0\3\x20short"s, "closed", "closed the connection"},
      {"socks5h", "HTTP/1.1 400 X\r\n\r\n", "protocol", "not SOCKS 5"},
      {"socks5h", "", "timeout", ""},
      {"socks4a", "\0\x5B\0\0\0\0\0\0"s, "io", "could not connect"},
      {"socks4a", "\0\x5D\0\0\0\0\0\0"s, "permission", "refused the user"},
      {"socks4a", "HTTP/1.1 400 X\r\n\r\n", "protocol", "not SOCKS 4"},
  }));
  scripted rig({.proxy = scheme + "://u:p@proxy.test"});
  const xfuture<response> asked = rig.client.get("http://far.test/");
  const net::stream proxy = rig.accept();
  proxy.send(reply).get();
  // The client answers the end with a reset, which may come before the half-close has resolved.
  if (kind == "closed") static_cast<void>(proxy.shutdown_write().result());
  CHECK(summary_of(asked) == kind + ", tunnelling, not sent");
  CHECK(contains(failure_of(asked).message(), words));
}

TEST_CASE("no_proxy takes domains, addresses, ranges and ports") {
  const client_options options{.proxy = "p.test:1", .no_proxy = "A.test, .b.test,c.test:81,10.0.0.0/8,::1,0.0.1"};
  for (const char* host : {"a.test", "x.a.test", "a.test.", "b.test", "x.b.test:5", "c.test:81", "10.1.2.3", "[::1]"}) {
    CHECK(proxy_for(options, std::string("http://") + host) == "direct");
  }
  for (const char* host : {"xa.test", "test", "c.test", "11.0.0.1", "[::2]"}) {
    CHECK(proxy_for(options, std::string("http://") + host) == "p.test:1");
  }
  CHECK(proxy_for({.proxy = "p.test:1", .no_proxy = "*"}, "http://a.test") == "direct");
}

}  // namespace xf::http::client_test
