#include "proxy_service.hpp"

#include <cstdlib>
#include <stdexcept>

#include <xfuture/api/acme.hpp>
#include <xfuture/http/proxy.hpp>
#include <xfuture/http/redirect.hpp>

namespace xfserve {
namespace {

// Not the current folder, which may be served, and from which the next start may not be made.
std::string usual_storage() {
  const auto folder_in = [](const char* variable) {
    const char* const value = std::getenv(variable);
    return std::string(value != nullptr && value[0] == '/' ? value : "");
  };
  if (const std::string own = folder_in("STATE_DIRECTORY"); !own.empty()) {
    return own.substr(0, own.find(':')) + "/certificates";
  }
  if (const std::string state = folder_in("XDG_STATE_HOME"); !state.empty()) return state + "/xfserve/certificates";
  if (const std::string home = folder_in("HOME"); !home.empty()) return home + "/.local/state/xfserve/certificates";
  throw std::invalid_argument("there is no home folder, so name one for the certificates with --storage");
}

xf::api::acme certificates_for(const flags& given) {
  xf::api::acme_options options{.names = given.hosts,
                                .email = given.email,
                                .agree_to_terms = given.agrees_to_terms,
                                .storage = given.storage.empty() ? usual_storage() : given.storage};
  if (!given.acme_directory.empty()) options.directory = given.acme_directory;
  if (!given.acme_ca.empty()) options.tls = xf::tls::client_context({.ca_file = given.acme_ca});
  return xf::api::acme(options);
}

}  // namespace

xf::conf::service proxy_service(const flags& given) {
  namespace http = xf::http;
  const xf::net::address front = xf::net::address::parse(given.listen);
  const http::handler upstream = http::proxy({.upstreams = {*given.proxy}});
  xf::conf::service service{.options = {.listen = front.text()}};
  if (!given.hosts.empty()) {
    if (front.port() == 0) throw std::invalid_argument("with --host, --listen needs a port to redirect clients to");
    const xf::api::acme certificates = certificates_for(given);
    service.options.tls = certificates.context();
    service.options.listeners.push_back({.address = xf::net::address::parse(given.listen_http).text()});
    service.options.background.push_back(certificates.work());
    service.app.use(certificates.challenges());
    service.app.use(http::redirect_to_https({.port = front.port()}));
  }
  service.app.mount("/", upstream, {.hosts = given.hosts});
  return service;
}

}  // namespace xfserve
