#pragma once

#include <xfuture/net.hpp>
#include <xfuture/tls.hpp>

#include "tests/http/site.hpp"
#include "tests/testbed/routes.hpp"

// A server in virtual time, on a network in memory.
namespace xf::http::test {

inline constexpr clock::duration hasty_body_timeout = 7s;

inline xfuture<response> count_body(request req) {
  co_return text(std::to_string((co_await req.body().read_all()).size()));
}

class virtual_site {
 public:
  virtual_site(protocol spoken, server_options options, const net::test_network_options& conditions = {},
               const test_loop_options& running = {})
      : loop(running), network(conditions), spoken_(spoken) {
    app.post("/count", count_body).post("/hasty", count_body, {.body_timeout = hasty_body_timeout});
    restart(std::move(options));
  }

  /// With the routes that have been added since.
  void restart(server_options options) {
    if (is_secure(spoken_)) options.tls = certificate();
    server.reset();
    if (options.listeners.empty()) options.listen = "127.0.0.1:0";
    server.emplace(app, options);
  }

  net::stream connect(const std::string& first_words = {}) const {
    static const tls::client_context trusting({.verify = false});
    const tls::dial_options secure{.context = trusting, .alpn = {is_http2(spoken_) ? "h2" : "http/1.1"}};
    net::stream client = (is_secure(spoken_) ? tls::dial(server->local(), secure) : net::dial(server->local())).get();
    client.send(first_words).get();
    return client;
  }

  h2_wire connect_http2(std::uint32_t window = 1 << 20) const { return h2_wire(wire(connect()), window); }

  /// Coarse timers may be a little late, and never early.
  bool has_taken(clock::duration time) const { return loop.elapsed() >= time && loop.elapsed() <= time + 100ms; }

  test_loop loop;
  net::test_network network;
  router app = testbed::routes();
  std::optional<http::server> server;

 private:
  protocol spoken_;
};

/// Such as "200 hello", or "(end)".
inline std::string next_answer(const net::stream& client) {
  const std::optional<bytes> head = client.receive_until("\r\n\r\n").get();
  if (!head) return "(end)";
  constexpr std::string_view length = "Content-Length: ";
  const std::size_t size = std::stoul(head->text().substr(head->view().find(length) + length.size()));
  return head->text().substr(9, 4) + client.receive_exactly(size).get().value().text();
}

/// Of each answer up to the connection's clean end.
inline strings statuses(const net::stream& client) {
  strings all;
  for (std::string next; (next = next_answer(client)) != "(end)";) all.push_back(next.substr(0, 3));
  return all;
}

}  // namespace xf::http::test
