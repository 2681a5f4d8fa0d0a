// Calls on a listener or a UDP socket take effect in the order in which they were made.
#include <array>

#include "tests/net/raw_socket.hpp"
#include "tests/support/call_order.hpp"

namespace xf::net::test {
namespace {

/// Two connections or packets have come, and each call is done whole before the next.
struct arrivals_model {
  std::string take(const char* when_closed) { return open ? std::to_string(next++) : when_closed; }
  std::string close() {
    open = false;
    return "ok";
  }

  int next = 0;
  bool open = true;
  std::string sent;
};

struct listener_call {
  std::string name;
  call_result (*make)(const listener& on);
  std::string (*predict)(arrivals_model& on);
};

call_result gave_greeting(const stream& accepted) {
  return [accepted] { return text(accepted.receive()); };
}

const std::vector<listener_call> listener_calls = {
    {"accept",
     [](const listener& on) { return gave(on.accept(), [](const stream& made) { return gave_greeting(made)(); }); },
     [](arrivals_model& on) { return on.take("closed"); }},
    {"try_accept",
     [](const listener& on) {
       const std::optional<stream> made = on.try_accept();
       return made ? gave_greeting(*made) : gave("none");
     },
     [](arrivals_model& on) { return on.take("none"); }},
    {"wait_acceptable", [](const listener& on) { return gave(on.wait_acceptable()); },
     [](arrivals_model& on) { return std::string(on.open ? "ok" : "closed"); }},
    {"close", [](const listener& on) { return gave(on.close()); }, [](arrivals_model& on) { return on.close(); }},
};

TEST_CASE("each pair of calls on a listener takes effect in order, whatever the budget and the caller") {
  const loop own;
  const auto run = [](const listener_call& first, const listener_call& second,
                      const circumstance& how) -> std::optional<strings> {
    const bool needs_the_loop = first.name == "try_accept" || second.name == "try_accept";
    if (needs_the_loop && how.from == circumstance::caller::another_thread) return std::nullopt;
    const listener server = listen(new_abstract_address());
    std::vector<descriptor> clients;
    const auto arrive = [&] {
      for (const char* greeting : {"0", "1"}) raw_send(clients.emplace_back(raw_client(server)), greeting);
    };
    std::array<call_result, 2> results;
    xf::detail::this_thread.refill_budget();
    call_after(
        server.wait_acceptable(), arrive, how, [&] { results[0] = first.make(server); },
        [&] { results[1] = second.make(server); });
    return strings{results[0](), results[1]()};
  };
  check_each_pair(listener_calls, budgets::all, run, [](const listener_call& first, const listener_call& second) {
    arrivals_model model;
    return strings{first.predict(model), second.predict(model)};
  });
}

struct udp_call {
  std::string name;
  call_result (*make)(const udp_socket& on, packet outgoing);
  std::string (*predict)(arrivals_model& on, const std::string& text);
};

const std::vector<udp_call> udp_calls = {
    {"send", [](const udp_socket& on, packet outgoing) { return gave(on.send(std::move(outgoing))); },
     [](arrivals_model& on, const std::string& text) {
       if (on.open) on.sent += text;
       return std::string(on.open ? "ok" : "closed");
     }},
    {"receive",
     [](const udp_socket& on, packet) { return gave(on.receive(), [](const packet& got) { return got.data.text(); }); },
     [](arrivals_model& on, const std::string&) { return on.take("closed"); }},
    {"close", [](const udp_socket& on, packet) { return gave(on.close()); },
     [](arrivals_model& on, const std::string&) { return on.close(); }},
};

TEST_CASE("each pair of calls on a UDP socket takes effect in order, whatever the budget and the caller") {
  const loop own;
  const udp_socket far = bind_udp("127.0.0.1:0");
  const auto run = [&](const udp_call& first, const udp_call& second, const circumstance& how) {
    const udp_socket near = bind_udp("127.0.0.1:0");
    const auto arrive = [&] {
      for (const char* text : {"gate", "0", "1"}) far.send({text, near.local()}).get();
    };
    std::array<call_result, 2> results;
    xf::detail::this_thread.refill_budget();
    call_after(
        near.receive().then([](const packet&) {}), arrive, how,
        [&] { results[0] = first.make(near, {"a", far.local()}); },
        [&] { results[1] = second.make(near, {"b", far.local()}); });
    strings seen = {results[0](), results[1](), ""};
    far.send({"", far.local()}).get();
    for (bytes got; !(got = far.receive().get().data).empty();) seen[2] += got.view();
    return std::optional(seen);
  };
  check_each_pair(udp_calls, budgets::all, run, [](const udp_call& first, const udp_call& second) {
    arrivals_model model;
    return strings{first.predict(model, "a"), second.predict(model, "b"), model.sent};
  });
}

}  // namespace
}  // namespace xf::net::test
