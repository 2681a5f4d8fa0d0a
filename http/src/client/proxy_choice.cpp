#include "http/src/client/proxy_choice.hpp"

#include <cstdlib>

#include <xfuture/net/address_range.hpp>

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

std::string_view first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

bool is_in_range(const url& where, std::string_view range) {
  if (range.starts_with('[') && range.ends_with(']')) range = range.substr(1, range.size() - 2);
  try {
    return net::address_range(range).contains(net::address::parse(where.host_and_port()));
  } catch (const exception&) {
    return false;  // most entries are names
  }
}

bool is_in_domain(std::string_view host, std::string_view domain) noexcept {
  if (domain.starts_with('*')) domain.remove_prefix(1);
  if (domain.starts_with('.')) domain.remove_prefix(1);
  if (domain.ends_with('.')) domain.remove_suffix(1);
  if (host.ends_with('.')) host.remove_suffix(1);
  if (domain.empty() || host.size() < domain.size()) return false;
  const std::size_t start = host.size() - domain.size();
  return equals_ignoring_case(host.substr(start), domain) && (start == 0 || host[start - 1] == '.');
}

bool is_excepted(const url& where, std::string_view list) {
  while (!list.empty()) {
    const std::string_view entry = trim(take_until(list, ','));
    if (entry == "*" || equals_ignoring_case(entry, where.host_and_port())) return true;
    if (where.host_is_address() ? is_in_range(where, entry) : is_in_domain(where.host(), entry)) return true;
  }
  return false;
}

}  // namespace

// HTTP_PROXY is not read, since in a CGI program it holds what the request's Proxy field said.
proxy_choice::proxy_choice(const client_options& options)
    : plain_(options.proxy ? read("proxy", *options.proxy) : read("http_proxy", first_variable({"http_proxy"}))),
      secure_(options.proxy ? plain_ : read("https_proxy", first_variable({"https_proxy", "HTTPS_PROXY"}))),
      exceptions_(options.no_proxy ? *options.no_proxy : first_variable({"no_proxy", "NO_PROXY"})) {
  if (options.proxy && plain_.fault) plain_.fault->raise();
}

proxy_choice::setting proxy_choice::read(std::string_view source, std::string_view text) {
  if (text.empty()) return {};
  try {
    return {url::parse((text.find("://") == std::string_view::npos ? "http://" : "") + std::string(text))};
  } catch (const exception& refusal) {
    return {{}, xf::error(error_kind::argument, source, "", refusal.error())};
  }
}

const url* proxy_choice::proxy_for(const url& where) const {
  const setting& chosen = where.secure() ? secure_ : plain_;
  if ((chosen.address.empty() && !chosen.fault) || is_excepted(where, exceptions_)) return nullptr;
  if (chosen.fault) chosen.fault->raise();
  return &chosen.address;
}

}  // namespace xf::http::detail
