#pragma once

#include <vector>

#include <xfuture/http/middleware.hpp>
#include <xfuture/net/address_range.hpp>

namespace xf::http {

struct allow_options {
  std::vector<net::address_range> from = {};
};

/// Answers 403 unless the client, as `origin_of` gives it, is in one of the ranges. So add it after `trust_proxies`.
/// Throws an `argument` error if the list is empty.
middleware allow(allow_options options);

}  // namespace xf::http
