// What the proxy holds for peers that have stopped reading. In virtual time, on a network in memory.
#include "http/internal/access.hpp"
#include "tests/http/virtual_site.hpp"
#include "tests/support/heap.hpp"

namespace xf::http::test {
namespace {

constexpr std::size_t kib = 1024;
constexpr std::size_t stalled_streams = 8;
constexpr std::size_t most_for_a_stream = 128 * kib;

/// A proxy whose server's budget the test can see. Its upstream answers with `flood`, and reads no upload.
struct relay_site : virtual_site {
  relay_site(protocol outer, protocol inner, std::size_t upstreams = 1)
      : virtual_site(outer, {}, {.window = 4 * kib}),
        back(router().get("/", [this] { return response(200, flood); }).put("/", never_read),
             {.listen = "127.0.0.1:0"}) {
    const handler forward = proxy({.upstreams = strings(upstreams, back.urls().front()),
                                   .http2 = is_http2(inner) ? http2_mode::prior_knowledge : http2_mode::off});
    app.mount("/far", [this, forward](request req) {
      account = http::detail::memory_account::shared_of(http::detail::access::data_of(req).account);
      return forward(std::move(req));
    });
    restart({});
  }

  static xfuture<response> never_read(request /*req*/) {
    co_await forever();
    co_return response();
  }

  /// A client that takes next to nothing.
  net::stream ask(const std::string& head) const {
    net::stream client = net::dial(server->local(), {.stream = {.read_buffer = kib}}).get();
    client.send(head).get();
    return client;
  }

  std::size_t charged() const { return account->budget().used; }

  const bytes flood = std::string(1024 * kib, 'x');
  http::server back;
  http::detail::account_handle account;
};

TEST_CASE("a client that stops reading costs the proxy at most 128 KiB for each stream, in its server's budget") {
  const protocol outer = GENERATE(protocol::http1, protocol::http2);
  const protocol inner = GENERATE(protocol::http1, protocol::http2);
  CAPTURE(outer, inner);
  relay_site site(outer, inner);
  std::vector<net::stream> clients;
  std::optional<h2_wire> shared;
  const std::size_t before = heap_in_use();
  if (is_http2(outer)) shared.emplace(wire(clients.emplace_back(site.connect())), 16 * kib);
  for (std::size_t count = 0; count < stalled_streams; ++count) {
    if (!shared) {
      clients.push_back(site.ask(request_text("GET /far")));
      continue;
    }
    // A window could have grown by now.
    const std::int32_t id = shared->get("/far");
    answer head = shared->read_head(id);
    for (std::size_t taken = 0; taken < 200 * kib;) taken += shared->read_piece(id, head).value().size();
  }
  site.loop.advance(2s);
  CHECK(site.charged() <= stalled_streams * most_for_a_stream);
  if (is_http2(inner)) CHECK(site.charged() >= stalled_streams * 32 * kib);
  // This also counts the peers and the network.
  CHECK(heap_in_use() - before <= stalled_streams * most_for_a_stream);

  for (const net::stream& each : clients) each.abort();
  site.loop.advance(1s);
  CHECK(site.charged() == 0);
}

TEST_CASE("an upstream that stops reading costs the proxy at most 128 KiB for each upload") {
  const protocol inner = GENERATE(protocol::http1, protocol::http2);
  const std::size_t upstreams = GENERATE(1, 2);
  CAPTURE(inner, upstreams);
  relay_site site(protocol::http1, inner, upstreams);
  std::vector<net::stream> clients;
  std::vector<xfuture<void>> uploads;
  for (std::size_t count = 0; count < stalled_streams; ++count) {
    clients.push_back(site.ask(request_text("PUT /far", "Content-Length: 2000000\r\n")));
    uploads.push_back(clients.back().send(site.flood));
  }
  site.loop.advance(500ms);
  // Until then, the start of each is kept.
  CHECK(site.charged() >= stalled_streams * 64 * kib);
  site.loop.advance(1s);
  CHECK(site.charged() < stalled_streams * 64 * kib);

  for (const net::stream& each : clients) each.abort();
  site.loop.advance(70s);
  CHECK(site.charged() == 0);
}

}  // namespace
}  // namespace xf::http::test
