#include "conf/src/sections.hpp"

namespace xf::conf::detail {

log_options read_log(const setting& log) {
  log.allow_only({"level", "format"});
  log_options options;
  if (const auto level = log.find("level")) {
    const std::string& name = level->choice({"debug", "info", "warning", "error"});
    if (name == "debug") options.level = log_level::debug;
    if (name == "warning") options.level = log_level::warning;
    if (name == "error") options.level = log_level::error;
  }
  if (const auto format = log.find("format"); format && format->choice({"text", "json"}) == "json") {
    options.format = log_format::json;
  }
  return options;
}

api::tracing read_tracing(const setting& root, reading& context) {
  const setting tracing = root.require("tracing");
  tracing.allow_only({"service", "endpoint", "sample", "follow_caller", "resource", "headers", "tls"});
  api::tracing_options options{.service = tracing.require("service").text(), .metrics = context.kept.metrics};
  if (const auto given = tracing.find("endpoint")) options.endpoint = given->text();
  if (const auto given = tracing.find("sample")) options.sample = given->share();
  if (const auto given = tracing.find("follow_caller")) options.follow_caller = given->boolean();
  if (const auto given = tracing.find("tls")) options.tls = read_client_tls(*given);
  if (const auto given = tracing.find("resource")) {
    for (const setting& each : given->members()) options.resource.emplace_back(each.key(), each.text());
  }
  // A secret can change while the file does not.
  std::string key = "tracing" + root.fingerprint_of("tracing");
  if (const auto given = tracing.find("headers")) {
    for (const setting& each : given->as_secret().members()) {
      const std::string value = read_secret(each);
      each.blame([&] { options.headers.add(each.key(), value); });
      key.append(value).append("\n");
    }
  }
  const auto make = [&] { return tracing.blame([&] { return api::tracing(options); }); };
  // So can the files of a TLS context, and nothing tells whether they have.
  return options.tls ? make() : context.keep(key, make);
}

}  // namespace xf::conf::detail
