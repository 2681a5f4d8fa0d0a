#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <xfuture/api/acme.hpp>

#include "conf/src/route_reach.hpp"
#include "conf/src/sections.hpp"

namespace xf::conf::detail {
namespace {

/// The listeners that have the same storage and authority.
struct acme_group {
  api::acme_options options;
  std::vector<setting> members;  // the "acme" of each
};

std::filesystem::path real_path(const std::string& path) {
  std::error_code failure;
  const std::filesystem::path whole = std::filesystem::absolute(path, failure);
  const std::filesystem::path real = std::filesystem::weakly_canonical(whole, failure);
  return (failure ? whole : real) / "";
}

std::string read_storage(const setting& storage, const std::optional<setting>& routes) {
  const std::string path = storage.path();
  const std::string real = real_path(path);
  if (!routes) return real;
  for (const setting& route : routes->items()) {
    const std::optional<setting> files = route.find("files");
    const std::optional<setting> root = files ? files->find("root") : std::nullopt;
    if (root && real.starts_with(real_path(root->path()).string())) {
      storage.refuse("it lies in " + root->place() + ", which would serve its keys to anyone");
    }
  }
  return real;
}

std::vector<api::acme_challenge> read_challenges(const setting& list) {
  std::vector<api::acme_challenge> all;
  for (const setting& each : list.one_or_more_items()) {
    const bool is_http = each.choice({"tls-alpn-01", "http-01"}) == "http-01";
    const api::acme_challenge kind = is_http ? api::acme_challenge::http_01 : api::acme_challenge::tls_alpn_01;
    if (std::ranges::count(all, kind) == 0) all.push_back(kind);
  }
  return all;
}

// All but the names.
api::acme_options read_acme_options(const setting& acme, const std::optional<setting>& routes) {
  acme.allow_only({"agree_to_terms", "storage", "email", "names", "directory", "ca", "challenges", "failure_pause"});
  api::acme_options options;
  const setting agreement = acme.require("agree_to_terms");
  options.agree_to_terms = agreement.boolean();
  if (!options.agree_to_terms) agreement.refuse("an authority gives certificates only to those who agree to its terms");
  options.storage = read_storage(acme.require("storage"), routes);
  if (const auto given = acme.find("email")) options.email = given->text();
  if (const auto given = acme.find("directory")) options.directory = given->text();
  if (const auto given = acme.find("ca")) {
    const tls::client_options trust{.ca_file = given->path()};
    options.tls = given->blame([&] { return tls::client_context(trust); });
  }
  if (const auto given = acme.find("challenges")) options.challenges = read_challenges(*given);
  if (const auto given = acme.find("failure_pause")) options.failure_pause = given->positive_duration();
  return options;
}

std::set<std::string> names_in_files(const setting& security) {
  const tls::server_options files = read_tls_files(security);
  std::set<std::string> all;
  for (const tls::identity& each : files.more_certificates) {
    const std::string& password = each.key_password.empty() ? files.key_password : each.key_password;
    const auto names =
        security.blame([&] { return tls::certificate::from_files(each.cert, each.key, password).names(); });
    all.insert(names.begin(), names.end());
  }
  return all;
}

std::vector<std::string> read_acme_names(const setting& listener, const std::optional<setting>& routes) {
  const setting security = listener.require("tls");
  const setting acme = security.require("acme");
  std::vector<std::string> names;
  if (const auto given = acme.find("names")) {
    for (const setting& each : given->one_or_more_items()) {
      if (const std::optional<std::string> fault = api::acme_name_fault(each.text())) each.refuse(*fault);
      names.push_back(http::canonical_host(each.text()));
    }
    return names;
  }
  const std::set<std::string> covered = names_in_files(security);
  names = exact_hosts_of(listener, routes);
  std::erase_if(names, [&](const std::string& host) {
    const std::string wildcard = '*' + host.substr(std::min(host.find('.'), host.size()));
    return api::acme_name_fault(host) || covered.contains(host) || covered.contains(wildcard);
  });
  if (names.empty()) {
    acme.refuse(
        R"(no route of this listener has a host that needs a certificate; give a route "hosts", or list "names")");
  }
  return names;
}

void require_same_account(const setting& acme, const setting& first) {
  for (const char* const key : {"email", "ca", "challenges", "failure_pause"}) {
    if (acme.fingerprint_of(key) == first.fingerprint_of(key)) continue;
    acme.refuse("it has the storage and the directory of " + first.place() + ", so it needs the same " + key);
  }
}

api::acme start_group(const std::string& key, const acme_group& group, reading& context) {
  const auto latest = context.keep_successor<api::acme>(key, group.options);
  context.before_guards.push_back(latest.challenges());
  context.loaded.options.background.push_back(latest.work());
  return latest;
}

}  // namespace

void read_acme(const setting& root, reading& context) {
  const std::optional<setting> routes = root.find("routes");
  std::map<std::string, acme_group> groups;
  for (const setting& listener : root.require("listeners").items()) {
    const std::optional<setting> security = listener.find("tls");
    if (!security || !security->is(node::type::object)) continue;
    const std::optional<setting> acme = security->find("acme");
    if (!acme) continue;

    api::acme_options options = read_acme_options(*acme, routes);
    options.metrics = context.kept.metrics;
    acme_group& group = groups["acme " + options.directory + ' ' + options.storage];
    if (group.members.empty()) group.options = std::move(options);
    group.members.push_back(*acme);
    require_same_account(*acme, group.members.front());
    for (std::string& name : read_acme_names(listener, routes)) {
      context.certificates.acme_names.insert(name);
      group.options.names.push_back(std::move(name));
    }
  }
  for (const auto& each : groups) {
    const acme_group& group = each.second;
    const api::acme manager = group.members.front().blame([&] { return start_group(each.first, group, context); });
    for (const setting& member : group.members) context.certificates.managers.emplace(member.place(), manager);
  }
}

tls::server_context acme_context(const setting& security, const tls::server_options& options, const reading& context) {
  const setting acme = security.require("acme");
  const auto found = context.certificates.managers.find(acme.place());
  if (found == context.certificates.managers.end())
    acme.refuse("only an HTTP listener can have automatic certificates");
  return security.blame([&] { return found->second.context(options); });
}

}  // namespace xf::conf::detail
