#pragma once

#include <xfuture/tls/context.hpp>

#include "conf/src/reading.hpp"
#include "conf/src/setting.hpp"

namespace xf::conf::detail {

/// Reads the "acme" of every listener, and adds their challenges and their work to the service. It comes before the
/// listeners are read, since those with the same storage and authority must answer each other's challenges.
void read_acme(const setting& root, reading& context);
/// For a listener's "tls" that has an "acme". `options` has the rest of it.
tls::server_context acme_context(const setting& security, const tls::server_options& options, const reading& context);
/// Has the metrics show when the certificates of listeners and relays expire, once this reading is in force.
void report_expiry(reading& context);

}  // namespace xf::conf::detail
