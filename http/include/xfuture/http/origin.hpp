#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <xfuture/http/middleware.hpp>
#include <xfuture/net/address_range.hpp>

namespace xf::http {

/// Where a request began, which may be in front of proxies.
struct origin {
  net::address client;  ///< its port is zero if a proxy did not tell it
  bool secure = false;  ///< whether the client used HTTPS
  std::string host;     ///< the name that the client asked for
};

/// What `trust_proxies` has found, or else what the connection itself shows.
origin origin_of(const request& incoming);

/// A proxy passes on whichever fields it does not write itself, so only one kind can be believed.
enum class forwarding_fields : std::uint8_t {
  x_forwarded,  ///< X-Forwarded-For, -Proto and -Host
  forwarded,    ///< Forwarded, of RFC 7239
};

struct trust_proxies_options {
  std::vector<net::address_range> trusted_peers = {};
  forwarding_fields fields = forwarding_fields::x_forwarded;
};

/// Believes those fields from the listed peers, back to the first hop that is not listed. Add it before middleware that
/// uses the client's address. Throws an `argument` error if the list is empty.
middleware trust_proxies(trust_proxies_options options);

}  // namespace xf::http
