#pragma once

#include <xfuture/net/dial.hpp>

namespace xf::net::detail {

/// Looks up `name`, which has been checked, and races its addresses. Throws if there is no loop or an option is bad.
xfuture<stream> dial_by_name(std::string name, std::uint16_t port, const dial_options& options);

/// The callback form of the dial that `begin` starts.
canceller dial_with_callback(const unique_function<xfuture<stream>()>& begin, dial_callback done);

/// Tells `on_phase`, if there is one.
void report_phase(const dial_options& options, dial_phase phase) noexcept;

}  // namespace xf::net::detail
