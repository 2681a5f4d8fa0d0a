#include <xfuture/tls/certificate.hpp>

#include <algorithm>
#include <map>

#include "tls/src/credentials.hpp"
#include "tls/src/self_signed.hpp"
#include "tls/src/x509.hpp"

namespace xf::tls {
namespace {

constexpr std::size_t most_reported_names = 100'000;

std::shared_ptr<const detail::credentials> read_credentials(detail::certificate_source::form kind,
                                                            std::string_view cert, std::string_view key,
                                                            std::string_view password) {
  return std::make_shared<const detail::credentials>(detail::certificate_source{kind, cert, password},
                                                     detail::certificate_source{kind, key, password});
}

}  // namespace

certificate certificate::from_files(std::string_view cert, std::string_view key, std::string_view key_password) {
  return certificate(read_credentials(detail::certificate_source::form::file, cert, key, key_password));
}

certificate certificate::from_pem(std::string_view cert, std::string_view key, std::string_view key_password) {
  return certificate(read_credentials(detail::certificate_source::form::text, cert, key, key_password));
}

certificate certificate::for_acme_challenge(const std::string& name, std::string_view key_authorization) {
  const identity made = detail::make_self_signed({name}, key_authorization);
  return from_pem(made.cert, made.key);
}

std::vector<std::string> certificate::names() const { return detail::lower_case_names_of(core_->certificate()); }

std::chrono::sys_seconds certificate::valid_from() const noexcept {
  return std::chrono::sys_seconds(std::chrono::seconds(detail::start_of(core_->certificate())));
}

std::chrono::sys_seconds certificate::valid_until() const noexcept {
  return std::chrono::sys_seconds(std::chrono::seconds(detail::expiry_of(core_->certificate())));
}

gauge expiry_gauge(const metric_registry& metrics) {
  return metrics.gauge("tls_certificate_expiry_timestamp_seconds",
                       "When the certificate for a name expires, in seconds since 1970.", {"name", "source"},
                       {.max_series = most_reported_names});
}

void report_expiry(const metric_registry& metrics, const std::vector<certificate>& certificates) {
  std::map<std::string, std::chrono::sys_seconds> earliest;
  for (const certificate& each : certificates) {
    for (const std::string& name : each.names()) {
      std::chrono::sys_seconds& time = earliest.try_emplace(name, each.valid_until()).first->second;
      time = std::min(time, each.valid_until());
    }
  }
  if (earliest.empty()) return;
  const gauge expiry = expiry_gauge(metrics);
  for (const auto& [name, time] : earliest) {
    expiry.with(name, "static").set(static_cast<double>(time.time_since_epoch().count()));
  }
}

}  // namespace xf::tls
