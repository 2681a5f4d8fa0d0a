#include "http/src/listening/listener_plan.hpp"

#include <netinet/in.h>

#include <algorithm>

#include "net/internal/listener_core.hpp"
#include "net/internal/native_address.hpp"

namespace xf::http::detail {
namespace {

using net::detail::listening_socket;
using origin = open_listener::origin;

constexpr std::string_view default_address = "127.0.0.1:8080";

/// An endpoint, and the listeners that have been found for it. Only a name of systemd's can have several.
struct wish {
  explicit wish(endpoint asked) : wanted(std::move(asked)) {
    if (wanted.listener.valid()) return;
    if (wanted.descriptor >= 0) {
      key = "descriptor " + std::to_string(wanted.descriptor);
    } else {
      key = is_activated() ? wanted.address : address.emplace(net::address::parse(wanted.address)).text();
    }
  }

  bool is_activated() const { return wanted.descriptor < 0 && wanted.address.starts_with(activation_prefix); }

  bool is_met_by(const open_listener& open) const {
    if (!wanted.listener.valid()) return open.key() == key || (!open.is_given() && open.local() == address);
    const net::listener given = open.listener();
    return given.valid() && &*xf::detail::access::core_of(given) == &*xf::detail::access::core_of(wanted.listener);
  }

  void add(listening_socket socket, origin source) {
    found.push_back(std::make_shared<open_listener>(std::move(socket), key, source));
  }

  endpoint wanted;
  std::optional<net::address> address;
  std::string key;
  listener_list found;
};

std::vector<wish> wishes_of(const server_options& options) {
  std::vector<wish> all;
  if (options.listeners.empty() || !options.listen.empty()) {
    all.emplace_back(endpoint{options.listen.empty() ? std::string(default_address) : options.listen, options.tls});
  }
  for (const endpoint& each : options.listeners) all.emplace_back(each);
  return all;
}

// Listeners on port 0 share an address. They pair up by their names, and then in their order.
void keep_those_that_fit(std::vector<wish>& wishes, listener_list& present) {
  for (const bool by_name : {true, false}) {
    for (wish& each : wishes) {
      if (!each.found.empty()) continue;
      std::erase_if(present, [&](const std::shared_ptr<open_listener>& open) {
        const bool fits = (each.found.empty() || each.is_activated()) && each.is_met_by(*open) &&
                          (!by_name || *open->where()->name->get() == each.wanted.name);
        if (fits) each.found.push_back(open);
        return fits;
      });
    }
  }
}

void take_what_is_open(wish& asked) {
  const endpoint& wanted = asked.wanted;
  if (wanted.listener.valid()) {
    asked.found.push_back(std::make_shared<open_listener>(wanted.listener, ""));
  } else if (wanted.descriptor >= 0) {
    asked.add(listening_socket(descriptor(wanted.descriptor)), origin::given);
  } else if (asked.is_activated()) {
    for (descriptor& each : activated_sockets(wanted.address.substr(activation_prefix.size()))) {
      asked.add(listening_socket(std::move(each)), origin::given);
    }
  } else if (descriptor inherited = take_inherited(*asked.address)) {
    asked.add(listening_socket(std::move(inherited)), origin::inherited);
  }
}

std::vector<descriptor> outgoing_sockets(listener_list unwanted, const listener_list& leaving) {
  std::vector<descriptor> all = untaken_sockets();
  unwanted.insert(unwanted.end(), leaving.begin(), leaving.end());
  for (const std::shared_ptr<open_listener>& each : unwanted) {
    if (descriptor copy = each->copy_of_socket()) all.push_back(std::move(copy));
  }
  return all;
}

// Alone, [::] takes IPv4 too. One that was bound beside 0.0.0.0 cannot begin to, and so has to go with that one.
void replace_if_it_lacks_ipv4(wish& asked, std::vector<descriptor>& outgoing) {
  if (asked.found.empty() || asked.found.front()->is_given() || asked.address->host() != "::") return;
  const net::address twin = net::address::parse("0.0.0.0:0").with_port(asked.address->port());
  const auto is_twin = [&](const descriptor& each) {
    return net::detail::native_address::local_end_of(each.get()) == twin;
  };
  if (std::ranges::none_of(outgoing, is_twin)) return;
  descriptor socket = asked.found.front()->copy_of_socket();
  int lacks_it = 0;
  socklen_t size = sizeof(lacks_it);
  if (::getsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &lacks_it, &size) != 0 || lacks_it == 0) return;
  outgoing.push_back(std::move(socket));
  asked.found.clear();
}

}  // namespace

std::vector<planned_listener> plan_listeners(const server_options& options, listener_list present,
                                             const listener_list& leaving, bool is_simulated) {
  std::vector<wish> wishes = wishes_of(options);
  keep_those_that_fit(wishes, present);
  for (wish& each : wishes) {
    if (each.found.empty()) take_what_is_open(each);
  }
  // Only now is it known which sockets go, and so may share their port with a new one.
  std::vector<descriptor> outgoing = outgoing_sockets(std::move(present), leaving);
  for (wish& each : wishes) replace_if_it_lacks_ipv4(each, outgoing);
  std::vector<planned_listener> plan;
  for (wish& each : wishes) {
    if (each.found.empty() && is_simulated) {
      const net::listener made = net::listen(*each.address, {.stream = {.write_timeout = options.write_timeout}});
      each.found.push_back(std::make_shared<open_listener>(made, each.key));
    } else if (each.found.empty()) {
      each.add(listening_socket(*each.address, {}, outgoing), origin::bound);
    }
    for (const std::shared_ptr<open_listener>& open : each.found) {
      plan.push_back({open, open->site_for(each.wanted), each.wanted.name});
    }
  }
  return plan;
}

}  // namespace xf::http::detail
