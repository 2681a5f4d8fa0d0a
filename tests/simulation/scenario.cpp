#include "tests/simulation/scenario.hpp"

#include <algorithm>
#include <array>
#include <random>

#include <xfuture/core.hpp>
#include <xfuture/http.hpp>
#include <xfuture/net.hpp>
#include <xfuture/tls.hpp>
#include <xfuture/websocket.hpp>

#include "http/internal/access.hpp"

namespace xf::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* front = "192.0.2.1:80";
constexpr std::array places = {front, "192.0.2.2:80", "192.0.2.3:80"};

constexpr std::size_t keys = 256;
constexpr std::size_t largest_body = 300'000;

// No piece of it is like another, so bytes that are lost, repeated or another request's show.
std::string_view content(std::size_t key, std::size_t size) {
  static const std::string noise = [] {
    std::string text(keys + largest_body, 0);
    std::ranges::generate(text, [next = std::minstd_rand(keys)]() mutable { return static_cast<char>(next()); });
    return text;
  }();
  return std::string_view(noise).substr(key, size);
}

bool names_the_budget(std::string_view message) { return message.find("max_memory") != std::string_view::npos; }

class scenario {
 public:
  scenario(std::uint64_t seed, tally& total) : random_(seed), total_(total) {}

  void run() {
    test_loop loop({.strict = one_in(2)});
    net::test_network network({.seed = random_(),
                               .delay = up_to(5ms),
                               .jitter = one_in(2) ? up_to(20ms) : 0ms,
                               .max_read = one_of<std::size_t>({0, 0, 40, 3000}),
                               .window = one_of<std::size_t>({500, 20'000, 256'000}),
                               .refusal_chance = one_in(4) ? 0.2 : 0,
                               .reset_chance = one_in(4) ? 0.02 : 0});
    play(loop, network);
    loop.advance(10min);
    require(network.open_ends() == 0, "a connection is left open");
    require(handlers_ == decltype(handlers_){}, "a handler or a producer is left running");
    for (const http::detail::account_handle& each : budgets_) {
      require(!each || each->budget().used == 0, "memory is still charged to a server's budget");
    }
  }

 private:
  static constexpr std::size_t at_the_client = places.size();

  class running {
   public:
    explicit running(int& count) : count_(++count) {}
    running(const running&) = delete;
    ~running() { --count_; }

   private:
    int& count_;
  };

  bool one_in(unsigned count) { return random_() % count == 0; }
  clock::duration up_to(clock::duration most) { return clock::duration(random_() % most.count()); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  http::http2_mode some_version() { return one_of({http::http2_mode::off, http::http2_mode::prior_knowledge}); }
  std::size_t some_budget() { return is_short_of_memory_ ? one_of<std::size_t>({0, 4000, 40'000, 200'000}) : 0; }
  void require(bool holds, const char* otherwise) {
    if (!holds && total_.fault == nullptr) total_.fault = otherwise;
  }

  void play(test_loop& loop, net::test_network& network) {
    static const auto certificate = tls::server_context::self_signed();
    // A client that is given no context makes one, which takes longer than many a scenario.
    static const tls::client_context unused_context;
    const bool secure = one_in(16);
    const http::handler relay =
        http::proxy({.upstreams = {std::string("http://") + places[1], std::string("http://") + places[2]},
                     .balance = one_of({http::balancing::round_robin, http::balancing::fewest_in_flight}),
                     .tls = unused_context,
                     .http2 = some_version()});
    const auto streams = one_of<std::size_t>({1, 2, 128});
    std::array<std::optional<http::server>, places.size()> servers;
    for (std::size_t place = 0; place < places.size(); ++place) {
      servers[place].emplace(
          place == 0 && !one_in(4) ? relay : http::handler(service(place)),
          http::server_options{.listen = places[place],
                               .tls = place == 0 && secure ? std::optional(certificate) : std::nullopt,
                               .max_streams = place == 2 ? 128 : streams,
                               .max_memory = some_budget()});
    }
    const tls::client_context trusting = secure ? tls::client_context({.verify = false}) : unused_context;
    const http::client client({.base_url = std::string(secure ? "https://" : "http://") + front,
                               .tls = trusting,
                               .proxy = "",
                               .max_connections = one_of<std::size_t>({1, 2, 64}),
                               .max_memory = some_budget(),
                               .http2 = some_version()});

    std::vector<xfuture<void>> started;
    try {
      for (std::size_t steps = 2 + (random_() % 10); steps != 0; --steps) {
        started.reserve(started.size() + 1);
        const std::size_t place = random_() % places.size();
        switch (random_() % 16) {
          case 0: stop_mostly_at_work(loop, servers[place], place, started); break;
          case 1: network.reset(net::address::parse(places[place])); break;
          case 2: started.push_back(cut_cable(network, net::address::parse(places[place]))); break;
          case 3:
          case 4:
          case 5:
            if (!started.empty()) started[random_() % started.size()].cancel();
            break;
          case 6: started.push_back(chat(std::string(secure ? "wss://" : "ws://") + front + "/chat", trusting)); break;
          default: started.push_back(exchange(client));
        }
        if (one_in(2)) loop.advance(up_to(60ms));
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): what has started must still end
    }
    await_endings(started);
  }

  void await_endings(const std::vector<xfuture<void>>& started) {
    for (const xfuture<void>& each : started) {
      require(each.wait_for(1h) == wait_status::ok, "a future never ended");
      if (!each.done() || each.result()) continue;
      if (names_the_budget(each.result().error().message())) ++total_.failed_for_memory;
      ++(each.state() == future_state::cancelled ? total_.cancelled : total_.failed);
    }
  }

  void stop_mostly_at_work(test_loop& loop, std::optional<http::server>& server, std::size_t place,
                           std::vector<xfuture<void>>& started) {
    for (int looks = one_in(4) ? 0 : 50; looks != 0 && handlers_[place] == 0; --looks) loop.advance(2ms);
    if (server) started.push_back(stop(server, place));
  }

  xfuture<void> stop(std::optional<http::server>& server, std::size_t place) {
    const bool was_at_work = handlers_[place] != 0;
    const xfuture<void> ended = server->ended();
    const clock::time_point deadline = clock::after(one_of<clock::duration>({0ms, up_to(100ms), 1min, 1min}));
    const bool is_destroyed = one_in(5);
    if (is_destroyed) {
      server.reset();
    } else {
      co_await settle(server->shutdown(deadline));
    }
    co_await ended;
    require(handlers_[place] == 0, "a handler has outlasted its server");
    if (was_at_work) ++(is_destroyed ? total_.destroyed : clock::now() < deadline ? total_.drained : total_.cut_short);
  }

  xfuture<void> cut_cable(net::test_network& network, net::address server) {
    network.freeze(server);
    co_await settle(sleep(one_of<clock::duration>({30ms, 3s, 2min})));
    network.thaw(server);
  }

  http::router service(std::size_t place) {
    http::router app;
    app.any("/echo/{key}/{size}", [](http::request req) { return http::response(200, std::move(req.body())); });
    app.any("/check/{key}/{size}", [this, place](http::request req) { return check(place, std::move(req)); });
    app.get("/make/{key}/{size}", [this, place](http::request req) {
      watch_budget(place, req);
      return http::response(200, some_body(place, req.param<std::size_t>("key"), req.param<std::size_t>("size")));
    });
    app.get("/chat", [this, place](http::request req) {
      watch_budget(place, req);
      return websocket::accept(req, [this, place](websocket::socket peer) -> xfuture<void> {
        const running counted(handlers_[place]);
        while (auto message = co_await peer.receive()) co_await peer.send(std::move(*message));
      });
    });
    return app;
  }

  void watch_budget(std::size_t place, const http::request& req) {
    budgets_[place] = http::detail::access::data_of(req).account->root();
  }

  xfuture<http::response> check(std::size_t place, http::request req) {
    const running counted(handlers_[place]);
    watch_budget(place, req);
    bytes received = co_await req.body().read_all();
    require(received.view() == content(req.param<std::size_t>("key"), req.param<std::size_t>("size")),
            "a handler took a wrong or short body for a whole one");
    if (one_in(4)) req.send_early_hints({{"Link", "</a>"}});
    co_await sleep(up_to(30ms));
    http::response answer(200, std::move(received));
    answer.body().set_trailers(req.body().trailers());
    if (one_in(4)) answer.headers().set("Connection", "close");  // a GOAWAY in HTTP/2
    co_return answer;
  }

  http::body some_body(std::size_t place, std::size_t key, std::size_t size) {
    if (one_in(3)) return std::string(content(key, size));
    return http::body::from_writer(
        [this, place, key, size](http::body_writer out) { return produce(place, out, content(key, size)); },
        one_in(2) ? std::optional<std::uint64_t>(size) : std::nullopt);
  }

  xfuture<void> produce(std::size_t place, http::body_writer out, std::string_view text) {
    const running counted(handlers_[place]);
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view piece = rest.substr(0, 1 + (random_() % text.size()));
      rest.remove_prefix(piece.size());
      if (one_in(2)) co_await sleep(up_to(10ms));
      if (one_in(20)) throw exception(error_kind::io, "produce a body", "it breaks off");
      co_await out.write(bytes(piece));
    }
  }

  xfuture<void> exchange(http::client client) {
    const std::size_t key = random_() % keys;
    const std::size_t large = is_short_of_memory_ ? one_of<std::size_t>({70'000, 70'000, largest_body}) : 5000;
    const std::size_t size = random_() % one_of<std::size_t>({2, 100, 100, 5000, 70'000, large});
    const std::string route = one_of({"/make/", "/echo/", "/check/"});
    const bool uploads = route != "/make/";
    http::request outgoing(uploads ? one_of({"POST", "PUT"}) : "GET",
                           route + std::to_string(key) + '/' + std::to_string(size), {},
                           uploads ? some_body(at_the_client, key, size) : http::body());
    const bool has_trailers = uploads && one_in(4);
    if (has_trailers) outgoing.body().set_trailers({{"Key", std::to_string(key)}});
    if (uploads && one_in(8)) outgoing.headers().set("Expect", "100-continue");
    const http::request_options options{.timeout = one_in(8) ? 1ms + up_to(100ms) : clock::duration(10min)};
    auto asked = one_in(2) ? client(std::move(outgoing), options) : client.fetch(std::move(outgoing), options);
    http::response answer = co_await std::move(asked);
    if (answer.status() != 200) ++total_.refused;
    if (answer.status() == 503) {
      const bytes reason = co_await answer.body().read_all();
      if (names_the_budget(reason.view())) ++total_.refused_for_memory;
    }
    if (answer.status() != 200 || one_in(10)) co_return;

    std::string received;
    while (const std::optional<bytes> piece = co_await answer.body().read()) {
      received += piece->view();
      if (one_in(8)) co_await sleep(up_to(10ms));
    }
    require(received == content(key, size), "the client took a wrong or short body for a whole one");
    const http::headers trailers = answer.body().trailers();
    require(!has_trailers || route != "/check/" || trailers.get("key") == std::to_string(key), "trailers were lost");
    ++total_.answered;
    if (answer.version() == "HTTP/2") ++total_.answered_in_http2;
  }

  xfuture<void> chat(std::string url, tls::client_context trusting) {
    const websocket::connect_options options{.client = http::client({.tls = trusting, .proxy = ""})};
    websocket::socket peer = co_await websocket::connect(url, options);
    for (std::size_t key = random_() % 4; key != 0; --key) {
      const std::string_view text = content(key, random_() % one_of<std::size_t>({100, 20'000}));
      co_await peer.send_binary(text);
      const auto echoed = co_await peer.receive();
      if (!echoed) co_return;
      require(echoed->view() == text, "a message came back changed");
      ++total_.messages;
    }
    co_await peer.close();
  }

  std::mt19937_64 random_;
  tally& total_;
  const bool is_short_of_memory_ = one_in(3);
  std::array<int, places.size() + 1> handlers_{};  // and producers, by their place
  std::array<http::detail::account_handle, places.size()> budgets_;
};

}  // namespace

void run_scenario(std::uint64_t seed, tally& total) { scenario(seed, total).run(); }

}  // namespace xf::test
