#include "tests/client/rig.hpp"

#include <xfuture/http/json.hpp>

#include "tests/testbed/routes.hpp"

namespace xf::http::client_test {
namespace {

response first_then(bool breaks_off) {
  return {200, body::from_writer([breaks_off](body_writer out) -> xfuture<void> {
            co_await out.write("first");
            if (!breaks_off) co_await forever();
            co_await xf::sleep(1ms);
            throw http::error(400);
          })};
}

client_options ending_in(scripted& owner, client_options options) {
  if (options.base_url.empty()) options.base_url = "http://peer.test";
  if (!options.proxy) options.proxy = "";
  if (!options.no_proxy) options.no_proxy = "";
  options.dial = [&owner](std::string_view where, const net::dial_options& how) {
    auto [near, far] = net::make_pipe(how.stream);
    owner.dialled.emplace_back(where);
    owner.arrivals.try_send(far);
    return resolved(near);
  };
  return options;
}

}  // namespace

version each_version() {
  const version chosen = GENERATE(version::http1, version::http1_over_tls, version::http2, version::http2_over_tls);
  UNSCOPED_INFO("version " << static_cast<int>(chosen));
  return chosen;
}

bool is_secure(version spoken) { return spoken == version::http1_over_tls || spoken == version::http2_over_tls; }

bool multiplexes(version spoken) { return spoken >= version::http2; }

client_options speaking(version spoken, client_options options) {
  if (spoken == version::http1_over_tls) options.http2 = http2_mode::off;
  if (spoken == version::http2) options.http2 = http2_mode::prior_knowledge;
  return options;
}

std::string_view name_of(version spoken) { return multiplexes(spoken) ? "HTTP/2" : "HTTP/1.1"; }

const tls::server_context& certificate() {
  static const tls::server_context made = tls::server_context::self_signed({"localhost", "other.test", "127.0.0.1"});
  return made;
}

tls::client_context trusting() { return tls::client_context({.ca_pem = certificate().certificate_pem()}); }

server_options secured_for(version spoken, server_options options) {
  options.listen = "127.0.0.1:0";
  if (is_secure(spoken)) options.tls = certificate();
  return options;
}

router routes() {
  router app = testbed::routes();
  app.any("/redirect/{status}", [](const request& req) {
    return response(req.param<int>("status"), "moved").with_header("Location", req.query("to").value_or(""));
  });
  app.any("/hang", []() -> xfuture<response> {
    co_await forever();
    co_return response();
  });
  app.get("/stall", [] { return first_then(false); });
  app.get("/broken", [] { return first_then(true); });
  return app;
}

memory_site::memory_site(version spoken, const handler& app, client_options options)
    : test_client(app, {.client = speaking(spoken, std::move(options)), .server = secured_for(spoken, {})}) {}

socket_site::socket_site(version chosen, const handler& app, server_options options)
    : server(app, secured_for(chosen, std::move(options))), spoken(chosen) {}

client_options socket_site::aimed(client_options options) {
  options.base_url = url();
  if (!options.tls) options.tls = trusting();
  if (!options.proxy) options.proxy = "";
  options.dial = [this](std::string_view where, const net::dial_options& how) {
    ++dials;
    return net::dial(where, how);
  };
  return speaking(spoken, std::move(options));
}

scripted::scripted(client_options options) : client(ending_in(*this, std::move(options))) {}

net::stream scripted::accept() { return xf::timeout(arrivals.receive(), 1h).get().value(); }

std::string scripted::head_from(const net::stream& peer) {
  return xf::timeout(peer.receive_until("\r\n\r\n"), 1h).get().value().text();
}

std::string scripted::answer(const net::stream& peer, std::string_view reply) {
  std::string head = head_from(peer);
  peer.send(reply).get();
  return head;
}

std::string summary_of(const xf::error& failure) {
  const std::optional<request_phase> phase = phase_of(failure);
  const strings names = {"preparing", "queued",  "resolving", "connecting",  "tunnelling",
                         "securing",  "sending", "waiting",   "redirecting", "receiving"};
  return std::string(to_string(failure.kind())) + ", " +
         (phase ? names.at(static_cast<std::size_t>(*phase)) : "no phase") +
         (never_sent(failure) ? ", not sent" : ", sent");
}

std::string seen_field(const response& inspection, const std::string& name) {
  const nlohmann::json fields = nlohmann::json::parse(inspection.text()).at("headers");
  std::string all;
  for (const std::string& each : fields.value(name, strings())) all.append(all.empty() ? "" : " | ").append(each);
  return all;
}

std::string seen(const response& inspection, const std::string& what) {
  const nlohmann::json found = nlohmann::json::parse(inspection.text()).at(what);
  return found.is_string() ? found.get<std::string>() : found.dump();
}

std::string piece_of(response& streamed) { return streamed.body().read().get().value_or("(end)").text(); }

body pieces(strings all, std::optional<std::uint64_t> size) {
  return body::from_reader(
      [left = std::deque(all.begin(), all.end())]() mutable {
        std::optional<bytes> next;
        if (!left.empty()) {
          next = left.front();
          left.pop_front();
        }
        return resolved(next);
      },
      size);
}

std::string pattern(std::size_t size) {
  std::string made;
  for (std::size_t count = 0; made.size() < size; ++count) made.append(std::to_string(count)).append(" ");
  made.resize(size);
  return made;
}

}  // namespace xf::http::client_test
