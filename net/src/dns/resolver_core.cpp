#include "net/src/dns/resolver_core.hpp"

#include <algorithm>

#include "net/internal/address_text.hpp"
#include "net/src/dns/channel.hpp"

namespace xf::net {
namespace detail {
namespace {

constexpr std::uint16_t dns_port = 53;
constexpr int most_attempts = 10;

void require_of_resolver(bool holds, std::string_view otherwise) {
  if (!holds) throw exception(error_kind::argument, "resolver options", otherwise);
}

address name_server_at(std::string_view text) {
  const std::optional<address> bare = parse_ip(text);
  address server = bare ? bare->with_port(dns_port) : address::parse(text);
  require_of_resolver(server.port() != 0, "the name server " + server.text() + " is not an IP address with a port");
  return server;
}

std::string without_root(std::string_view name) { return std::string(name.substr(0, name.find_last_not_of('.') + 1)); }

}  // namespace

void retain(resolver_core& core) noexcept { core.handles_.add(); }

void release(resolver_core& core) noexcept {
  if (core.handles_.drop()) delete &core;
}

resolver_core::resolver_core(const resolver_options& options) : options_(options) {
  require_of_resolver(options.timeout > clock::duration::zero(), "timeout is not positive");
  require_of_resolver(options.attempts >= 1 && options.attempts <= most_attempts, "attempts is not from 1 to 10");
  require_of_resolver(options.max_lookups != 0, "max_lookups is zero");
  for (const std::string& server : options.name_servers) {
    name_servers_ += (name_servers_.empty() ? "" : ",") + name_server_at(server).text();
  }
  for (const fixed_host& host : options.hosts) {
    const std::string name = host.name == "*" ? host.name : without_root(checked_host_name(host.name));
    require_of_resolver(!host.addresses.empty(), "the host " + name + " has no address");
    for (const std::string& text : host.addresses) {
      const std::optional<address> ip = parse_ip(text);
      require_of_resolver(ip.has_value(), '"' + text + "\" is not an IP address without a port");
      if (ip) fixed_[{name, host.port}].push_back(*ip);
    }
  }
}

std::vector<address> resolver_core::known_addresses(std::string_view name, std::uint16_t port) const {
  const std::string plain = without_root(name);
  const auto find = [&](const std::string& key) {
    const auto for_port = fixed_.find({key, port});
    return for_port != fixed_.end() ? for_port : fixed_.find({key, 0});
  };
  auto found = find(plain);
  if (found == fixed_.end()) found = find("*");

  std::vector<address> known;
  if (found != fixed_.end()) {
    known = found->second;
  } else if (plain == "localhost" || plain.ends_with(".localhost")) {
    // IPv4 first, since that is what listening on localhost binds.
    known = {address::parse("127.0.0.1:0"), address::parse("[::1]:0")};
  }
  for (address& each : known) each = each.with_port(port);
  return known;
}

std::shared_ptr<resolver_state> resolver_core::current_state() {
  // Before the files are read, so that a change in between is noticed next time.
  const std::pair stamps(stamp_of(files_.hosts), name_servers_.empty() ? stamp_of(files_.resolv_conf) : file_stamp());
  const std::lock_guard guard(mutex_);
  if (state_ == nullptr || stamps != stamps_) {
    state_ = std::make_shared<resolver_state>(*this);
    stamps_ = stamps;
  }
  return state_;
}

// The search domains belong with the system's servers.
resolver_state::resolver_state(const resolver_core& service)
    : hosts(service.files().hosts),
      search(service.name_servers().empty() ? search_list(service.files().resolv_conf) : search_list()),
      cache(2 * std::min(service.options().max_cached, SIZE_MAX / 2)) {}

std::shared_ptr<dns_channel> resolver_state::channel_on(xf::detail::loop_core& loop, resolver_core& service) {
  {
    const std::lock_guard guard(mutex_);
    std::erase_if(channels_, [](const auto& each) { return each.second.expired(); });
    if (const auto found = channels_.find(&loop); found != channels_.end()) return found->second.lock();
  }
  auto opened = std::make_shared<dns_channel>(loop, service);
  const std::lock_guard guard(mutex_);
  channels_[&loop] = opened;
  return opened;
}

resolver_core& core_of(const std::optional<resolver>& named) {
  if (named) return *xf::detail::access::core_of(*named);
  thread_local const resolver own;
  return *xf::detail::access::core_of(own);
}

}  // namespace detail

resolver::resolver(const resolver_options& options)
    : core_(xf::detail::counted<detail::resolver_core>::adopt(new detail::resolver_core(options))) {}

}  // namespace xf::net
