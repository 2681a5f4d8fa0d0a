// The TCP relay.
#include <random>

#include <xfuture/http/tcp_relay.hpp>
#include <xfuture/tls.hpp>

#include "http/src/relay/client_hello.hpp"
#include "http/src/relay/proxy_greeting.hpp"
#include "http/src/server/proxy_header.hpp"
#include "tests/balancing/farm.hpp"

namespace xf::http::test {
namespace {

using namespace std::string_literals;

/// Says its name, and then sends back what it gets.
xfuture<void> greet_and_echo(std::string name, net::stream client) {
  co_await client.send(name);
  while (const std::optional<bytes> next = co_await client.receive()) co_await client.send(*next);
  co_await client.send("bye");
}

std::string first_word(const net::stream& client) {
  const result<std::optional<bytes>> word = [&] {
    const auto receiving = client.receive_exactly(1);
    receiving.wait();
    return receiving.result();
  }();
  return word && *word ? (*word)->text() : "-";
}

struct relayed {
  explicit relayed(const net::test_network_options& conditions = {}) : network(conditions) {}
  relayed(const relayed&) = delete;
  relayed& operator=(const relayed&) = delete;
  ~relayed() {
    for (const xfuture<void>& each : serving) each.cancel();
    for (const xfuture<void>& each : serving) each.wait();
  }

  net::listener echo(const std::string& name, const std::optional<tls::server_context>& security = {}) {
    const net::listener source = security ? tls::listen("127.0.0.1:0", *security) : net::listen("127.0.0.1:0");
    serving.push_back(net::serve(source, [name](net::stream client) { return greet_and_echo(name, client); }));
    return source;
  }
  std::string at(const std::string& name, const std::optional<tls::server_context>& security = {}) {
    return echo(name, security).local().text();
  }
  net::address serve(const tcp_relay& relay) {
    const net::listener source = net::listen("127.0.0.1:0");
    serving.push_back(net::serve(source, relay));
    return source.local();
  }
  /// The names of those that so many connections lead to, with a dash for each that is reset. They stay open.
  std::string connect(const net::address& front, int times = 1) {
    std::string names;
    for (int count = 0; count < times; ++count) names += first_word(open.emplace_back(net::dial(front).get()));
    return names;
  }
  std::string refusals(const std::string& cause) const {
    return figure(metrics, R"(xfuture_relay_refusals_total{name="tcp",cause=")" + cause + "\"}");
  }

  captured_log log;
  test_loop own;
  net::test_network network;
  metric_registry metrics;
  std::vector<xfuture<void>> serving;
  std::vector<net::stream> open;
};

TEST_CASE("a relay carries bytes both ways and passes each end on") {
  relayed site({.max_read = 7000});
  const net::stream client = net::dial(site.serve(tcp_relay({.upstreams = {site.at("a")}}))).get();
  std::string sent;
  for (int count = 0; sent.size() < 1'000'000; ++count) sent += std::to_string(count);
  const xfuture<void> sending = client.send(sent).then([&] { return client.shutdown_write(); });
  std::string heard;
  while (const std::optional<bytes> next = client.receive().get()) heard += next->view();
  CHECK((heard == 'a' + sent + "bye"));
  sending.get();
  client.close().get();
  site.own.advance(1s);
  CHECK(site.network.open_ends() == 0);
  CHECK(site.log.lines.empty());
}

TEST_CASE("a relay balances by weight, skips an upstream that refuses, and falls back on a backup") {
  relayed site;
  const net::listener a = site.echo("a");
  const net::listener b = site.echo("b");
  const net::listener c = site.echo("c");
  const net::address front = site.serve(tcp_relay({.upstreams = {a.local().text(), b.local().text()},
                                                   .backups = {c.local().text()},
                                                   .weights = {{a.local().text(), 2}},
                                                   .metrics = site.metrics}));
  CHECK(sorted(site.connect(front, 6)) == "aaaabb");
  a.close().get();
  CHECK(site.connect(front, 3) == "bbb");
  b.close().get();
  CHECK(site.connect(front, 2) == "cc");
  c.close().get();
  CHECK(site.connect(front) == "-");
  CHECK(site.refusals("no_upstream") == "1");
  CHECK(lines_with(site.log, "no upstream can be reached") == 1);
}

TEST_CASE("a relayed connection counts as in flight until it ends, also for a successor") {
  relayed site;
  const tcp_relay_options options{.upstreams = {site.at("a"), site.at("b")}, .balance = balancing::fewest_in_flight};
  const tcp_relay first(options);
  CHECK(site.connect(site.serve(first), 4) == "abab");
  site.open[1].abort();
  site.open[3].abort();
  site.own.advance(1s);
  CHECK(site.connect(site.serve(tcp_relay(options, first)), 2) == "bb");
}

TEST_CASE("a relay's checks spare its clients an upstream that has gone silent") {
  relayed site;
  const std::string silent = site.at("a");
  const tcp_relay relay({.upstreams = {silent, site.at("b")}, .health = health_check(), .metrics = site.metrics});
  site.network.freeze(net::address::parse(silent));
  const running_work checks(relay.checks());
  site.own.advance(3s);
  CHECK(site.connect(site.serve(relay), 3) == "bbb");
  CHECK(site.own.elapsed() < 4s);
  CHECK(figure(site.metrics, R"(xfuture_upstream_down{name="tcp",upstream=")" + silent + "\"}") == "1");
}

TEST_CASE("a relay resets a client that is not allowed, or is past a limit") {
  relayed site;
  const std::string a = site.at("a");
  using ranges = std::vector<net::address_range>;
  CHECK(site.connect(site.serve(tcp_relay({.upstreams = {a}, .allow = ranges{"127.0.0.0/8"}}))) == "a");
  for (const ranges& allowed : {ranges{"10.0.0.0/8"}, ranges()}) {
    CHECK(site.connect(site.serve(tcp_relay({.upstreams = {a}, .allow = allowed, .metrics = site.metrics}))) == "-");
  }
  CHECK(site.refusals("allow") == "2");

  const tcp_relay few({.upstreams = {a}, .max_connections = 2, .metrics = site.metrics});
  CHECK(site.connect(site.serve(few), 3) == "aa-");
  const net::address front =
      site.serve(tcp_relay({.upstreams = {a}, .max_connections_per_client = 3, .metrics = site.metrics}, few));
  CHECK(site.connect(front, 2) == "a-");
  CHECK(site.refusals("max_connections") + site.refusals("max_connections_per_client") == "11");
  CHECK(figure(site.metrics, R"(xfuture_relay_connections{name="tcp"})") == "3");
  site.open.clear();
  site.own.advance(1s);
  CHECK(figure(site.metrics, R"(xfuture_relay_connections{name="tcp"})") == "0");
  CHECK(site.connect(front) == "a");
}

TEST_CASE("an idle relayed connection is reset, and so is a cancelled one") {
  relayed site;
  CHECK(site.connect(site.serve(tcp_relay({.upstreams = {site.at("a")}, .idle_timeout = 1min}))) == "a");
  const bool is_cancelled = GENERATE(false, true);
  if (is_cancelled) site.serving.back().cancel();
  CHECK(error_kind_of(site.open[0].receive()) == "io");
  CHECK((site.own.elapsed() >= 1min) != is_cancelled);
  site.open.clear();
  site.own.advance(1s);
  CHECK(site.network.open_ends() == 0);
}

response no_page() { return response(404); }

TEST_CASE("a server's shutdown lets relayed connections finish, also those in the backlog, and resets the rest") {
  relayed site;
  endpoint where = GENERATE(false, true) ? endpoint{.listener = net::listen("127.0.0.1:0")} : endpoint{"127.0.0.1:0"};
  where.on_connection = tcp_relay({.upstreams = {site.at("a")}});
  const server front(no_page, {.listeners = {where}});
  CHECK(front.urls() == strings{"tcp://" + front.local().text()});
  CHECK(site.connect(front.local()) == "a");
  const net::stream late = net::dial(front.local()).get();
  const xfuture<void> ended = front.shutdown(30s);
  site.own.advance(10s);
  CHECK(first_word(late) == "a");
  CHECK(error_kind_of(net::dial(front.local())) == "io");
  site.open[0].send("x").get();
  CHECK(first_word(site.open[0]) == "x");
  site.open[0].abort();

  const std::string ending = GENERATE("finish", "deadline", "cancel");
  if (ending == "finish") late.shutdown_write().get();
  if (ending == "cancel") ended.cancel();
  ended.get();
  CHECK((site.own.elapsed() >= 30s) == (ending == "deadline"));
  CHECK(first_word(late) == (ending == "finish" ? "b" : "-"));
  CHECK(lines_with(site.log, "connection from") == std::ssize(site.log.lines));  // only the upstream's own
}

TEST_CASE("a server's limits count relayed connections, under TLS of its own or of the relay's") {
  relayed site;
  const std::optional identity = tls::server_context::self_signed({}, {.alpn = {"own"}});
  const bool relay_ends_it = GENERATE(false, true);
  const tcp_relay relay({.upstreams = {site.at("a")}, .tls = relay_ends_it ? identity : std::nullopt});
  const server front(no_page, {.listeners = {{.address = "127.0.0.1:0",
                                              .tls = relay_ends_it ? std::nullopt : identity,
                                              .on_connection = relay}},
                               .max_connections = 1});
  const tls::dial_options dialling{.context = tls::client_context({.verify = false}), .alpn = {"h2", "own"}};
  for (const bool is_cut : {false, true}) {
    const net::stream client = tls::dial(front.local(), dialling).get();
    CHECK(tls::session_of(client)->alpn() == "own");
    CHECK(first_word(client) == "a");
    CHECK(site.connect(front.local()) == "-");
    is_cut ? front.shutdown(0s).get() : client.shutdown_write().get();
    CHECK(first_word(client) == (is_cut ? "-" : "b"));
    site.own.advance(1s);
  }
  CHECK(lines_with(site.log, "connection from") == std::ssize(site.log.lines));  // only the upstream's own
}

TEST_CASE("a relay on several loops goes by the client in a balancer's PROXY header") {
  const captured_log log;
  const runtime workers(2);
  loop own;
  const net::listener source = net::listen("127.0.0.1:0");
  const xfuture<void> echoing = net::serve(source, [](net::stream client) { return greet_and_echo("a", client); });
  const tcp_relay relay({.upstreams = {source.local().text()},
                         .allow = std::vector<net::address_range>{"10.0.0.0/8"},
                         .send_proxy_protocol = proxy_protocol_version::v1});
  const server front(
      workers, no_page,
      {.listeners = {{.address = "127.0.0.1:0", .proxy_protocol_from = {"127.0.0.1"}, .on_connection = relay}}});
  for (const std::string ip : {"10.0.0.1", "10.0.0.2", "192.0.2.1"}) {
    const net::stream client = net::dial(front.local()).get();
    client.send("PROXY TCP4 " + ip + " 192.0.2.9 7 8\r\n").get();
    REQUIRE(first_word(client) == (ip.starts_with("10.") ? "a" : "-"));
    if (!ip.starts_with("10.")) continue;
    CHECK(client.receive_until("\r\n").get().value().text() ==
          "PROXY TCP4 " + ip + " 127.0.0.1 7 " + std::to_string(front.port()) + "\r\n");
  }
  front.shutdown(0s).get();
  echoing.cancel();
  echoing.wait();
}

TEST_CASE("a relay chooses by the server's name, whether it ends TLS or passes it on") {
  relayed site({.max_read = 40});
  const tls::server_context identity = tls::server_context::self_signed();
  const bool ends_tls = GENERATE(false, true);
  const auto behind = ends_tls ? std::nullopt : std::optional(identity);
  tcp_relay_options options{
      .tls = ends_tls ? std::optional(identity) : std::nullopt,
      .server_names = {{.names = {"*.shop.test"}, .upstreams = {site.at("w", behind)}},
                       {.names = {"DB.shop.test.", "*.db.shop.test"}, .upstreams = {site.at("d", behind)}}},
      .metrics = site.metrics};
  const auto ask = [&](const net::address& front) {
    std::string names;
    for (const char* const name :
         {"db.shop.test", "Db.Shop.Test", "a.db.shop.test", "a.b.shop.test", "shop.test", ""}) {
      const xfuture<net::stream> dialled =
          tls::dial(front, {.context = tls::client_context({.verify = false}), .server_name = name});
      names += ending_of(dialled) == future_state::resolved ? first_word(dialled.get()) : "-";
    }
    return names;
  };
  CHECK(ask(site.serve(tcp_relay(options))) == "dddw--");
  CHECK(site.refusals("server_name") == "2");
  options.upstreams = {site.at("o", behind)};
  CHECK(ask(site.serve(tcp_relay(options))) == "dddwoo");
}

std::string sized(std::size_t size_of_length, const std::string& content) {
  std::string length;
  while (size_of_length-- != 0) length += static_cast<char>((content.size() >> (8 * size_of_length)) & 0xff);
  return length + content;
}

std::string hello_for(const std::string& name, std::size_t padding = 0) {
  const std::string extensions =
      "\0\x15"s + sized(2, std::string(padding, '\0')) + "\0\0"s + sized(2, sized(2, '\0' + sized(2, name)));
  return '\x01' + sized(3, "\x03\x03" + std::string(32, 'r') + sized(1, "id") + sized(2, "\x13\x01") + sized(1, "\0"s) +
                               sized(2, extensions));
}

std::string in_records(const std::string& message, std::size_t size) {
  std::string wire;
  for (std::size_t at = 0; at < message.size(); at += size) wire += "\x16\x03\x01" + sized(2, message.substr(at, size));
  return wire;
}

TEST_CASE("a ClientHello may come in any records, and reaches the upstream as it came") {
  relayed site;
  const net::address front = site.serve(
      tcp_relay({.upstreams = {site.at("o")}, .server_names = {{.names = {"a.test"}, .upstreams = {site.at("a")}}}}));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {in_records(hello_for("a.test"), 1), "a"},
      {in_records(hello_for("a.test", 20'000), 16'384) + "early data", "a"},
      {in_records(hello_for("a.test\0.b"s), 100), "o"},
      {"\x16\x03\x01\0\0"s, "o"},
      {"hi", "o"},
      {in_records(hello_for("a.test", 40'000), 16'384), "-"},
      {in_records(hello_for("a.test"), 100).substr(0, 30), "-"},
      {"", "-"}};
  for (const auto& [sent, name] : cases) {
    const net::stream client = net::dial(front).get();
    client.send(sent).get();
    REQUIRE(first_word(client) == name);
    if (name != "-") CHECK((client.receive_exactly(sent.size()).get().value().text() == sent));
  }
}

TEST_CASE("no damage to a ClientHello makes its reader leave the message") {
  const std::string whole = hello_for("a.test", 3);
  CHECK(detail::server_name_in(whole) == "a.test");
  for (std::size_t size = 0; size < whole.size(); ++size) CHECK(detail::server_name_in(whole.substr(0, size)).empty());
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::vector<char> damaged(whole.begin(), whole.end());
    for (int count = 0; count < 2; ++count) damaged[random() % damaged.size()] = static_cast<char>(random() % 40);
    const std::string_view message(damaged.data(), damaged.size());
    const std::string_view name = detail::server_name_in(message);
    REQUIRE((name.empty() || (name.begin() > message.begin() && name.end() <= message.end())));
  }
}

TEST_CASE("a PROXY header names the client, whatever the families of the two ends") {
  const auto at = [](std::string_view text) { return net::address::parse(text); };
  CHECK(detail::proxy_greeting(proxy_protocol_version::v1, at("10.0.0.1:5"), at("10.0.0.2:80")) ==
        "PROXY TCP4 10.0.0.1 10.0.0.2 5 80\r\n");
  for (const proxy_protocol_version version : {proxy_protocol_version::v1, proxy_protocol_version::v2}) {
    for (const std::string_view client : {"10.0.0.1:65535", "[2001:db8::1]:256", "unix:a"}) {
      for (const std::string_view server : {"10.0.0.2:80", "[2001:db8::2]:80", "unix:b"}) {
        const std::string header = detail::proxy_greeting(version, at(client), at(server));
        const detail::proxy_header read = detail::parse_proxy_header(header).value();
        CHECK(read.size == header.size());
        CHECK((read.client ? read.client->text() : "unix:a") == client);
      }
    }
  }
}

TEST_CASE("bad options of a relay are refused by name") {
  const strings one = {"127.0.0.1:1"};
  const std::vector<std::pair<tcp_relay_options, std::string>> cases = {
      {{}, "there is no upstream"},
      {{.upstreams = {"http://ann:secret@a:1"}}, "and no URL"},
      {{.upstreams = {"a:0"}}, "its port is zero"},
      {{.upstreams = one, .balance = balancing::cookie_hash}, "sees no cookie"},
      {{.server_names = {{.names = {"a"}}}}, "there is no upstream"},
      {{.server_names = {{.upstreams = one}}}, "has no name"},
      {{.server_names = {{.names = {"a.*"}, .upstreams = one}}}, "is not a server's name"},
      {{.server_names = {{.names = {"*.a", "*.A."}, .upstreams = one}}}, "*.a is listed twice"},
      {{.upstreams = one, .idle_timeout = 0s}, "idle_timeout"}};
  for (const auto& [options, cause] : cases) {
    CHECK_THROWS_WITH(tcp_relay(options), Catch::Contains(cause) && !Catch::Contains("secret"));
  }
}

}  // namespace
}  // namespace xf::http::test
