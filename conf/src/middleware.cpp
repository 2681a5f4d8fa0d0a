#include <array>

#include <xfuture/http/auth.hpp>
#include <xfuture/http/origin.hpp>
#include <xfuture/http/trace.hpp>

#include "conf/src/file.hpp"
#include "conf/src/redis.hpp"
#include "conf/src/sections.hpp"
#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::uint64_t most_requests = 1'000'000'000;

http::middleware read_trust_proxies(const setting& trust) {
  trust.allow_only({"trusted_peers", "fields"});
  http::trust_proxies_options options{.trusted_peers = read_ranges(trust.require("trusted_peers"))};
  if (const auto fields = trust.find("fields"); fields && fields->choice({"x_forwarded", "forwarded"}) == "forwarded") {
    options.fields = http::forwarding_fields::forwarded;
  }
  return trust.blame([&] { return http::trust_proxies(options); });
}

http::access_log_options read_access_log_options(const setting& log) {
  log.allow_only({"format", "file"});
  http::access_log_options options;
  if (const auto format = log.find("format"); format && format->choice({"text", "json"}) == "json") {
    options.format = http::log_format::json;
  }
  if (const auto file = log.find("file")) options.file = file->path();
  return options;
}

http::middleware read_access_log(const setting& log) {
  const http::access_log_options options = read_access_log_options(log);
  return log.find("file").value_or(log).blame([&] { return http::access_log(options); });
}

void check_access_log(const setting& log) {
  const std::string path = read_access_log_options(log).file;
  if (!path.empty()) log.require("file").blame([&] { check_appendable(path); });
}

http::middleware read_request_ids(const setting& ids) {
  ids.allow_only({});
  return http::request_ids();
}

http::middleware read_security_headers(const setting& headers) {
  headers.allow_only(
      {"content_security_policy", "strict_transport_security", "referrer_policy", "content_type_options"});
  http::security_headers_options options;
  if (const auto given = headers.find("content_security_policy")) options.content_security_policy = given->text();
  if (const auto given = headers.find("strict_transport_security")) options.strict_transport_security = given->text();
  if (const auto given = headers.find("referrer_policy")) options.referrer_policy = given->text();
  if (const auto given = headers.find("content_type_options")) options.content_type_options = given->text();
  return headers.blame([&] { return http::security_headers(options); });
}

http::middleware read_cors(const setting& cors) {
  cors.allow_only({"origins", "methods", "headers", "expose_headers", "credentials", "max_age"});
  http::cors_options options{.origins = cors.require("origins").texts()};
  if (const auto given = cors.find("methods")) options.methods = given->texts();
  if (const auto given = cors.find("headers")) options.headers = given->texts();
  if (const auto given = cors.find("expose_headers")) options.expose_headers = given->texts();
  if (const auto given = cors.find("credentials")) options.credentials = given->boolean();
  if (const auto given = cors.find("max_age")) options.max_age = given->duration();
  return cors.blame([&] { return http::cors(options); });
}

http::rate_limit_options read_rate_limit_options(const setting& limit) {
  limit.allow_only({"requests", "period", "burst", "max_keys", "redis", "store_timeout"});
  http::rate_limit_options options{.requests = limit.require("requests").whole_number(1, most_requests)};
  read_timeout(limit, "period", options.period);
  if (const auto given = limit.find("burst")) options.burst = given->whole_number(1, most_requests);
  if (const auto given = limit.find("max_keys")) options.max_keys = given->whole_number(1, most_requests);
  read_timeout(limit, "store_timeout", options.store_timeout);
  return options;
}

http::middleware read_rate_limit(const setting& limit) {
  const http::rate_limit_options options = read_rate_limit_options(limit);
  if (const auto given = limit.find("store_timeout")) given->refuse(R"(this is only for a limit with "redis")");
  return limit.blame([&] { return http::rate_limit(options); });
}

// Its counts are in Redis, so a reload makes it anew, and thus reads the password again.
http::middleware read_shared_rate_limit(const setting& limit, const std::string& scope) {
  http::rate_limit_options options = read_rate_limit_options(limit);
  options.store = read_rate_store(limit.require("redis"), scope);
  return limit.blame([&] { return http::rate_limit(options); });
}

std::vector<http::credential> read_credentials(const setting& by_name) {
  if (!by_name.is(node::type::object)) by_name.refuse("expected an object, with a name as the key of each secret");
  std::vector<http::credential> all;
  for (const setting& holder : by_name.members()) all.push_back({holder.key(), read_secret(holder)});
  if (all.empty()) by_name.refuse("there must be at least one");
  return all;
}

// Such a name is most likely "name:password", so no message may show it.
void refuse_colon_in_name(const setting& users) {
  if (!users.is(node::type::object)) return;
  for (const setting& user : users.members()) {
    if (user.key().find(':') != std::string::npos) users.refuse(R"(a name has a colon: write "name": "password")");
  }
}

void warn_of_hidden_differences(const setting& auth, const std::vector<http::credential>& users) {
  for (const http::credential& user : users) {
    const std::string_view in_name = hidden_difference(user.name);
    const std::string_view difference = in_name.empty() ? hidden_difference(user.secret) : in_name;
    if (difference.empty()) continue;
    std::string line = in_name.empty() ? "the password of " : "the name ";
    auth.warn(
        line.append(in_quotes(user.name)).append(" ").append(difference).append(", so what is typed may not match"));
  }
}

http::middleware read_basic_auth(const setting& auth) {
  auth.allow_only({"users", "htpasswd", "realm"});
  http::basic_auth_options options;
  if (const auto users = auth.find("users")) {
    refuse_colon_in_name(*users);
    options.users = read_credentials(*users);
  }
  if (const auto file = auth.find("htpasswd")) add_htpasswd_users(*file, options.users);
  if (options.users.empty()) auth.refuse("give users or htpasswd");
  if (const auto realm = auth.find("realm")) options.realm = realm->text();
  http::middleware guard = auth.blame([&] { return http::basic_auth(options); });
  warn_of_hidden_differences(auth, options.users);
  return guard;
}

http::middleware read_bearer_auth(const setting& auth) {
  auth.allow_only({"tokens", "realm"});
  http::bearer_auth_options options{.tokens = read_credentials(auth.require("tokens"))};
  if (const auto realm = auth.find("realm")) options.realm = realm->text();
  return auth.blame([&] { return http::bearer_auth(options); });
}

http::middleware read_deadline(const setting& deadline) {
  deadline.allow_only({"limit"});
  const clock::duration limit = deadline.require("limit").positive_duration();
  return http::deadline(limit);
}

http::middleware read_concurrency_limit(const setting& limit) {
  limit.allow_only({"max_running", "max_waiting"});
  http::concurrency_limit_options options{.max_running = limit.require("max_running").whole_number(1, most_requests)};
  if (const auto given = limit.find("max_waiting")) options.max_waiting = given->whole_number(0, most_requests);
  return limit.blame([&] { return http::concurrency_limit(options); });
}

http::middleware read_response_compression(const setting& compression) {
  compression.allow_only({"min_size", "types"});
  http::compression_options options;
  if (const auto given = compression.find("min_size")) options.min_size = given->size(std::uint64_t{1} << 30);
  if (const auto given = compression.find("types")) options.types = given->texts();
  return compression.blame([&] { return http::compression(options); });
}

struct middleware_kind {
  std::string_view name;
  http::middleware (*read)(const setting&);
  bool counts_requests = false;
};

// They run in this order, so that no file can put them in a harmful one.
constexpr std::array<middleware_kind, 15> middleware_kinds = {{
    {"trust_proxies", read_trust_proxies},
    {"access_log", read_access_log},
    {"request_ids", read_request_ids},
    {"headers", nullptr},
    {"security_headers", read_security_headers},
    {"error_pages", read_error_pages},
    {"allow", read_allow},
    {"cors", read_cors},
    {"rate_limit", read_rate_limit, true},
    {"basic_auth", read_basic_auth},
    {"bearer_auth", read_bearer_auth},
    {"forward_auth", read_forward_auth},
    {"deadline", read_deadline},
    {"concurrency_limit", read_concurrency_limit, true},
    {"compression", read_response_compression},
}};

}  // namespace

void refuse_two_schemes(const setting& outer, const setting& inner) {
  for (const auto& [one, other] : {std::pair("basic_auth", "bearer_auth"), std::pair("bearer_auth", "basic_auth")}) {
    const std::optional<setting> first = outer.find(one);
    const std::optional<setting> second = inner.find(other);
    if (first && second) second->refuse("no request could pass both this and " + first->place());
  }
}

void add_middleware(http::router& app, const setting& chosen, const std::string& scope, reading& context) {
  std::vector<std::string_view> names;
  names.reserve(middleware_kinds.size());
  for (const middleware_kind& kind : middleware_kinds) names.push_back(kind.name);
  chosen.allow_only(names);
  refuse_two_schemes(chosen, chosen);

  for (const middleware_kind& kind : middleware_kinds) {
    if (kind.read == read_allow && scope.empty()) {
      for (const http::middleware& each : std::exchange(context.before_guards, {})) app.use(each);
    }
    const std::optional<setting> options = chosen.find(kind.name);
    if (!options) continue;
    if (!options->is(node::type::object)) {
      (kind.name.ends_with("_auth") ? options->as_secret() : *options)
          .expected("an object of options, or {} for the defaults");
    }
    if (context.only_checks && kind.read == read_access_log) {
      check_access_log(*options);
      continue;
    }
    if (kind.name == "headers") {
      add_header_changes(app, *options, context);
      continue;
    }
    if (kind.read == read_rate_limit && options->find("redis")) {
      app.use(read_shared_rate_limit(*options, scope));
      continue;
    }
    const auto make = [&] { return kind.read(*options); };
    const std::string key = std::string(kind.name).append(chosen.fingerprint_of(kind.name)).append(scope);
    app.use(kind.counts_requests ? context.keep(key, make) : make());
  }
}

}  // namespace xf::conf::detail
