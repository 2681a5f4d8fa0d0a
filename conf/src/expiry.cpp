#include <limits>
#include <set>

#include "conf/src/sections.hpp"

namespace xf::conf::detail {

void report_expiry(reading& context) {
  using series = std::set<std::pair<std::string, std::string>>;
  series shown;
  for (const std::string& name : context.certificates.acme_names) shown.emplace(name, "acme");
  std::vector<tls::certificate> fixed;
  for (const tls::server_context& each : context.certificates.contexts) {
    for (const tls::certificate& one : tls::certificates_of(each)) {
      fixed.push_back(one);
      for (const std::string& name : one.names()) shown.emplace(name, "static");
    }
  }

  const std::string key = "certificates in the metrics";
  const auto earlier = context.earlier_part<series>(key);
  series gone = earlier.value_or(series());
  std::erase_if(gone, [&](const auto& each) { return shown.contains(each); });
  context.kept.parts[key] = std::move(shown);

  // A series cannot be removed, and its last date would one day set off an alarm.
  const auto report = [metrics = context.kept.metrics, fixed, gone] {
    tls::report_expiry(metrics, fixed);
    for (const auto& [name, source] : gone) {
      tls::expiry_gauge(metrics).with(name, source).set(std::numeric_limits<double>::quiet_NaN());
    }
  };
  if (earlier) {
    context.updates.emplace_back(report);
  } else {
    report();
  }
}

}  // namespace xf::conf::detail
