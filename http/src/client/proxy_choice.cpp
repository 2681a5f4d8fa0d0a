#include "http/src/client/proxy_choice.hpp"

#include <algorithm>
#include <cstdlib>

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

struct variable {
  std::string_view name;
  std::string_view value;
};

variable first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0') return {name, value};
  }
  return {};
}

// Unlike `net::address_range`, this ignores the bits past the prefix, as curl does.
bool is_in_range(const url& where, std::string_view range) {
  const bool has_prefix = range.find('/') != std::string_view::npos;
  const std::string host = ip_octets(where.host());
  const std::string network = ip_octets(take_until(range, '/'));
  const std::optional<std::uint64_t> prefix = has_prefix ? parse_decimal(range) : host.size() * 8;
  if (host.empty() || network.size() != host.size() || !prefix || *prefix > host.size() * 8) return false;
  for (std::size_t bit = 0; bit < *prefix; ++bit) {
    if (((host[bit / 8] ^ network[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool is_in_domain(std::string_view host, std::string_view domain) noexcept {
  if (domain.starts_with('.')) domain.remove_prefix(1);
  if (domain.ends_with('.')) domain.remove_suffix(1);
  if (host.ends_with('.')) host.remove_suffix(1);
  if (domain.empty() || host.size() < domain.size()) return false;
  const std::size_t start = host.size() - domain.size();
  return equals_ignoring_case(host.substr(start), domain) && (start == 0 || host[start - 1] == '.');
}

bool is_excepted(const url& where, std::string_view list) {
  if (list == "*") return true;
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find_first_of(", \t"));
    list.remove_prefix(std::min(entry.size() + 1, list.size()));
    if (equals_ignoring_case(entry, where.host_and_port())) return true;
    if (where.host_is_address() ? is_in_range(where, entry) : is_in_domain(where.host(), entry)) return true;
  }
  return false;
}

}  // namespace

// HTTP_PROXY is not read, since in a CGI program it holds what the request's Proxy field said.
proxy_choice::proxy_choice(const client_options& options)
    : exceptions_(options.no_proxy ? *options.no_proxy : first_variable({"no_proxy", "NO_PROXY"}).value) {
  if (options.proxy) {
    plain_ = secure_ = read("proxy", *options.proxy);
    if (plain_.fault) plain_.fault->raise();
    return;
  }
  const variable plain = first_variable({"http_proxy", "all_proxy", "ALL_PROXY"});
  const variable secure = first_variable({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"});
  plain_ = read(plain.name, plain.value);
  secure_ = read(secure.name, secure.value);
}

proxy_choice::setting proxy_choice::read(std::string_view source, std::string_view text) {
  if (text.empty()) return {};
  try {
    return {proxy_server::parse(text)};
  } catch (const exception& refusal) {
    return {{}, xf::error(error_kind::argument, source, "", refusal.error())};
  }
}

const proxy_server* proxy_choice::proxy_for(const url& where) const {
  const setting& chosen = where.secure() ? secure_ : plain_;
  if ((!chosen.server && !chosen.fault) || is_excepted(where, exceptions_)) return nullptr;
  if (!chosen.server) chosen.fault->raise();
  return &*chosen.server;
}

}  // namespace xf::http::detail
