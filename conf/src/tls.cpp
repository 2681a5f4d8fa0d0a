#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

tls::identity read_identity(const setting& files) {
  tls::identity named{files.require("cert").path(), files.require("key").path()};
  if (const auto file = files.find("key_password_file")) named.key_password = read_secret_file(*file);
  return named;
}

tls::server_context make_tls_context(const setting& security, const std::string& address, reading& context) {
  if (security.is(node::type::string) && security.text() == "self-signed") {
    return context.keep(security.place() + address, [] { return tls::server_context::self_signed(); });
  }
  if (!security.is(node::type::object)) security.expected(R"("self-signed", or an object with cert and key)");
  tls::server_options options = read_tls_files(security);
  if (security.find("acme")) return acme_context(security, options, context);
  const tls::identity first = options.more_certificates.front();
  options.more_certificates.erase(options.more_certificates.begin());
  return security.blame([&] { return tls::server_context::from_files(first.cert, first.key, options); });
}

}  // namespace

tls::server_context read_tls(const setting& security, const std::string& address, reading& context) {
  return context.certificates.contexts.emplace_back(make_tls_context(security, address, context));
}

tls::server_options read_tls_files(const setting& security) {
  security.allow_only({"cert", "key", "key_password_file", "more_certificates", "client_ca", "acme"});
  tls::server_options options;
  if (!security.find("acme") || security.find("cert") || security.find("key") || security.find("key_password_file")) {
    options.key_password = options.more_certificates.emplace_back(read_identity(security)).key_password;
  }
  if (const auto more = security.find("more_certificates")) {
    for (const setting& each : more->items()) {
      each.allow_only({"cert", "key", "key_password_file"});
      options.more_certificates.push_back(read_identity(each));
    }
  }
  if (const auto issuers = security.find("client_ca")) options.client_ca_file = issuers->path();
  return options;
}

tls::client_context read_client_tls(const setting& security) {
  security.allow_only({"ca", "cert", "key", "key_password_file"});
  tls::client_options options;
  if (const auto file = security.find("ca")) options.ca_file = file->path();
  if (security.find("cert") || security.find("key") || security.find("key_password_file")) {
    options.cert_file = security.require("cert").path();
    options.key_file = security.require("key").path();
  }
  if (const auto file = security.find("key_password_file")) options.key_password = read_secret_file(*file);
  return security.blame([&] { return tls::client_context(options); });
}

}  // namespace xf::conf::detail
