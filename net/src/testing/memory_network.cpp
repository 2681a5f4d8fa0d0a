#include "net/src/testing/memory_network.hpp"

#include <algorithm>
#include <cerrno>
#include <string>

#include <xfuture/net/transport.hpp>

#include "net/internal/address_text.hpp"
#include "net/internal/native_address.hpp"
#include "net/src/testing/memory_port.hpp"

namespace xf::net::detail {
namespace {

constexpr unsigned first_chosen_port = 32768;
constexpr unsigned chosen_ports = 65536 - first_chosen_port;

bool is_unix(const address& where) noexcept { return where.family() == address_family::unix_socket; }

/// Whether a listener on `where` would get a dial to `target`.
bool covers(const address& where, const address& target) {
  if (where == target) return true;
  if (is_unix(where) || is_unix(target) || where.port() != target.port()) return false;
  return is_wildcard(where) && (where.family() == address_family::ipv6 || target.family() == address_family::ipv4);
}

bool are_both_wildcards(const address& left, const address& right) {
  return left.family() != right.family() && is_wildcard(left) && is_wildcard(right);
}

void refuse_empty(std::string_view action, const address& where) {
  if (where.family() == address_family::none) throw exception(error_kind::argument, action, "the address is empty");
}

}  // namespace

clock::duration memory_network::draw_delay(seeded_random& from) const noexcept {
  return options_.delay + clock::duration(from.below(static_cast<std::uint64_t>(options_.jitter.count()) + 1));
}

xfuture<stream> memory_network::dial(const address& target, const dial_options& options) {
  refuse_empty("dial", target);
  [[maybe_unused]] const stream_limits checked(options.stream);
  return start_dial(shared_from_this(), target, options, draw_delay(random_));
}

listener memory_network::listen(const address& where, const listen_options& options) {
  refuse_empty("listen on", where);
  [[maybe_unused]] const stream_limits checked(options.stream);
  address local = !is_unix(where) && where.port() == 0 ? with_free_port(where) : where;
  if (is_taken(local, options.reuse_port)) error_at("listen on", where, EADDRINUSE).raise();
  auto port = std::make_unique<memory_port>(shared_from_this(), local, options);
  return make_listener([port = std::move(port)] { return port->accept(); }, std::move(local));
}

xf::detail::descriptor memory_network::open_udp_socket(std::string_view action, const address& where) {
  error_at(action, where, error_kind::unsupported, "a network in memory carries only streams").raise();
}

std::unique_ptr<memory_socket> memory_network::connect(const address& target) {
  if (is_frozen(target)) return nullptr;
  memory_port* const port = choose_port(target);
  if (port == nullptr || random_.happens(options_.refusal_chance)) error_at("dial", target, ECONNREFUSED).raise();
  if (port->is_full()) return nullptr;

  const address client = dialling_end(target);
  const auto make_end = [&](memory_socket::role side) {
    return std::make_unique<memory_socket>(shared_from_this(), side, client, target, random_.next());
  };
  std::unique_ptr<memory_socket> near = make_end(memory_socket::role::dialling);
  std::unique_ptr<memory_socket> far = make_end(memory_socket::role::accepting);
  near->join(*far);
  port->admit(std::move(far));
  return near;
}

void memory_network::set_frozen(const address& server, bool frozen) {
  std::erase(frozen_, server);
  if (frozen) frozen_.push_back(server);
  for (memory_socket& each : sockets) each.set_frozen(is_frozen(each.server()));
}

void memory_network::reset(const address& server) {
  for (memory_socket& each : sockets) {
    if (covers(server, each.server())) each.cut();
  }
}

bool memory_network::is_frozen(const address& target) const {
  return std::ranges::any_of(frozen_, [&](const address& each) { return covers(each, target); });
}

bool memory_network::is_taken(const address& where, bool reuse_port) {
  for (const memory_port& each : ports) {
    if (are_both_wildcards(each.local(), where)) continue;
    if ((covers(each.local(), where) || covers(where, each.local())) && !(reuse_port && each.is_shared())) return true;
  }
  return false;
}

memory_port* memory_network::choose_port(const address& target) {
  memory_port* chosen = nullptr;
  std::uint64_t candidates = 0;
  for (memory_port& each : ports) {
    if (!covers(each.local(), target)) continue;
    // [::] gets IPv4 only while nothing listens on 0.0.0.0.
    if (chosen != nullptr && chosen->local().family() != each.local().family()) {
      if (each.local().family() != target.family()) continue;
      candidates = 0;
    }
    if (random_.below(++candidates) == 0) chosen = &each;
  }
  return chosen;
}

address memory_network::with_free_port(const address& where) {
  for (unsigned tries = 0; tries < chosen_ports; ++tries) {
    address candidate =
        where.with_port(static_cast<std::uint16_t>(first_chosen_port + (ports_given_++ % chosen_ports)));
    if (!is_taken(candidate, false)) return candidate;
  }
  error_at("find a free port on", where, EADDRINUSE).raise();
}

address memory_network::dialling_end(const address& target) {
  if (!is_unix(target)) {
    return with_free_port(address::parse(target.family() == address_family::ipv4 ? "127.0.0.1:0" : "[::1]:0"));
  }
  native_address unnamed;
  unnamed.data()->sa_family = AF_UNIX;
  unnamed.size() = sizeof(sa_family_t);
  return unnamed.to_address();
}

}  // namespace xf::net::detail
