#include "http/src/balancing/upstream.hpp"

#include <algorithm>
#include <map>

#include "http/src/message/target.hpp"
#include "net/internal/address_text.hpp"

namespace xf::http::detail {
namespace {

constexpr unsigned heaviest_weight = 100;
constexpr std::size_t most_hosts_of_a_name = 256;

std::string quoted_upstream(const std::string& text) { return "upstream \"" + text.substr(text.rfind('@') + 1) + '"'; }

upstream_target socket_target(const std::string& text) {
  const std::string place = net::address::parse(text).text();
  return {"http://localhost", url::parse("http://localhost"), place, place, ""};
}

}  // namespace

upstream_target upstream_target::of_url(const std::string& text) {
  if (text.starts_with("unix:")) return socket_target(text);
  if (!is_absolute_target(text)) {
    throw exception(error_kind::argument, quoted_upstream(text), "it does not start with http://, https:// or unix:");
  }
  try {
    const url base = url::parse(text);
    return {text, base, base.host_and_port(), std::string(base.origin()),
            std::string(base.host_is_address() ? "" : base.host())};
  } catch (const exception& refusal) {
    throw exception(xf::error(error_kind::argument, "base_url", "", refusal.error()));
  }
}

upstream_target upstream_target::of_address(const std::string& text) {
  if (text.starts_with("unix:")) return socket_target(text);
  if (text.find_first_of("/@") != std::string::npos) {
    throw exception(error_kind::argument, quoted_upstream(text), "a relay takes HOST:PORT or unix:PATH, and no URL");
  }
  const net::detail::host_and_port parts = net::detail::split_host_and_port(text);
  if (parts.port == 0) throw exception(error_kind::argument, quoted_upstream(text), "its port is zero");
  const bool is_ip = text.starts_with('[') || net::detail::parse_ip(parts.host);
  const std::string name = is_ip ? "" : net::detail::checked_host_name(parts.host);
  const std::string place = is_ip ? net::address::parse(text).text() : name + ':' + std::to_string(parts.port);
  // Only for checks, which dial `place` themselves. A zone has no meaning at the other end.
  const std::string base = "http://" + (place.find('%') == std::string::npos ? place : "localhost");
  return {base, url::parse(base), place, place, name};
}

std::vector<upstream_target> read_targets(std::string_view owner, const std::vector<std::string>& upstreams,
                                          const std::vector<std::string>& backups,
                                          const std::vector<upstream_weight>& weights,
                                          upstream_target (*read)(const std::string&)) {
  if (upstreams.empty()) throw exception(error_kind::argument, owner, "there is no upstream");
  for (const auto& [text, weight] : weights) {
    if (std::ranges::count(upstreams, text) + std::ranges::count(backups, text) == 0) {
      throw exception(error_kind::argument, owner, "weights names an " + quoted_upstream(text) + " that is not listed");
    }
    if (std::ranges::count(weights, text, &upstream_weight::upstream) != 1) {
      throw exception(error_kind::argument, owner, "weights names the " + quoted_upstream(text) + " twice");
    }
    if (weight < 1 || weight > heaviest_weight) {
      throw exception(error_kind::argument, owner, "the weight of " + quoted_upstream(text) + " is not from 1 to 100");
    }
  }
  std::vector<upstream_target> all;
  std::map<std::string, int> repeats;
  for (const std::vector<std::string>* list : {&upstreams, &backups}) {
    for (const std::string& text : *list) {
      upstream_target& added = all.emplace_back(read(text));
      added.key = added.place + '#' + std::to_string(repeats[added.place]++);
      added.is_backup = list == &backups;
      const auto found = std::ranges::find(weights, text, &upstream_weight::upstream);
      if (found != weights.end()) added.weight = found->weight;
    }
  }
  return all;
}

std::string upstream::title() const {
  return addresses.empty() ? target->label : target->label + " at " + addresses.front().host();
}

std::vector<std::vector<net::address>> hosts_among(std::vector<net::address> found) {
  // Name servers shuffle their answers.
  std::ranges::sort(found, {}, [](const net::address& each) { return std::pair(each.family(), each.host()); });
  found.erase(std::unique(found.begin(), found.end()), found.end());
  if (found.size() == 2 && found[0].family() != found[1].family()) return {found};
  std::vector<std::vector<net::address>> hosts(std::min(found.size(), most_hosts_of_a_name));
  for (std::size_t index = 0; index < hosts.size(); ++index) hosts[index] = {found[index]};
  return hosts;
}

}  // namespace xf::http::detail
