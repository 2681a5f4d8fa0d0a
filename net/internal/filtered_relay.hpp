#pragma once

#include <xfuture/net/relay.hpp>

namespace xf::net::detail {

class relay_filter {
 public:
  /// Gives what is sent in place of `received`. The relay sends it before anything else can run.
  virtual bytes pass(bytes received) = 0;

 protected:
  ~relay_filter() = default;
};

/// As `relay`, with a filter, or null, for what goes from the second stream to the first. It borrows the filter.
xfuture<relay_totals> filtered_relay(stream first, stream second, relay_options options, relay_filter* backward);

}  // namespace xf::net::detail
