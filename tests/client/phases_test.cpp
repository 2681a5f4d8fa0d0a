// What a request tells of its phases.
#include <array>

#include "tests/client/rig.hpp"

namespace xf::http::client_test {
namespace {

std::string word_for_phase(request_phase phase) {
  constexpr std::array words = {"preparing", "queued",  "resolving", "connecting",  "tunnelling",
                                "securing",  "sending", "waiting",   "redirecting", "receiving"};
  return words.at(static_cast<std::size_t>(phase));
}

}  // namespace

TEST_CASE("each phase is reported with the time at which it began") {
  scripted rig;
  std::string told;
  const auto note = [&told](const phase_report& now) {
    told += word_for_phase(now.phase) + ' ' + std::to_string(now.elapsed / 1s) + ", ";
  };
  rig.loop.advance(5s);
  xfuture<response> asked = rig.client.get("/", {.on_phase = note});
  const net::stream peer = rig.accept();
  scripted::head_from(peer);
  rig.loop.advance(3s);
  peer.send(ok_reply).get();
  CHECK(asked.get().text() == "ok");
  CHECK(told == "queued 0, connecting 0, sending 0, waiting 0, receiving 3, ");
}

TEST_CASE("a phase shows the request after each redirect, and the connection that it goes out on") {
  const xf::loop loop;
  socket_site site(each_version());
  const cookie_jar jar;
  jar.store(site.url(), "id=1; Path=/inspect");
  client_options options = site.aimed({.cookies = jar});
  options.dial = {};
  const client plain(options);
  std::string told;
  std::vector<connection_info> used;
  const auto note = [&](const phase_report& now) {
    told += word_for_phase(now.phase) + ' ';
    if (now.connection == nullptr) return;
    used.push_back(*now.connection);
    told.append(now.method).append(now.url.substr(site.url().size())).append(now.headers.get("cookie").value_or(""));
    told += ' ';
  };
  CHECK(plain.with(retry()).post("/redirect/303?to=/inspect/", "a", {.on_phase = note}).get().status() == 200);
  CHECK(told == std::string("queued connecting ") + (is_secure(site.spoken) ? "securing " : "") +
                    "sending POST/redirect/303?to=/inspect/ waiting receiving redirecting "
                    "queued sending GET/inspect/id=1 waiting receiving ");
  REQUIRE(used.size() == 2);
  CHECK_THAT(site.url(), EndsWith(used[0].peer.text()));
  CHECK(used[0].local.port() != 0);
  CHECK(used[1].local == used[0].local);
  CHECK(used[0].tls.has_value() == is_secure(site.spoken));
  CHECK(used[0].http2 == multiplexes(site.spoken));
}

TEST_CASE("a request may be cancelled from any of its phases") {
  const memory_site plain(each_version());
  const request_phase chosen = GENERATE(request_phase::sending, request_phase::waiting, request_phase::receiving);
  xfuture<response> asked;
  const auto stop = [&](const phase_report& now) {
    if (now.phase == chosen && now.url.ends_with("localhost/stall")) asked.cancel();
  };
  asked = plain.get("/redirect/302?to=/stall", {.on_phase = stop});
  asked.wait();
  CHECK(asked.state() == future_state::cancelled);
  CHECK(plain.get("/plaintext").get().status() == 200);
}

TEST_CASE("a client keeps to its bounds on the version of TLS") {
  const xf::loop loop;
  socket_site site(version::http1_over_tls);
  const auto version_with = [&](tls::protocol_version least, tls::protocol_version most) {
    client_options options = site.aimed();
    options.tls.emplace(tls::client_options{.verify = false, .min_version = least, .max_version = most});
    std::string found;
    const auto note = [&found](const phase_report& now) {
      if (now.connection != nullptr) found = now.connection->tls->version();
    };
    client(options).get("/plaintext", {.on_phase = note}).get();
    return found;
  };
  using enum tls::protocol_version;
  CHECK(version_with(tls1_2, tls1_3) == "TLSv1.3");
  CHECK(version_with(tls1_2, tls1_2) == "TLSv1.2");
  CHECK_THROWS_AS(version_with(tls1_3, tls1_2), exception);
}

}  // namespace xf::http::client_test
