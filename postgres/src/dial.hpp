#pragma once

#include <libpq-fe.h>

#include <memory>

#include <xfuture/net/resolver.hpp>

#include "postgres/src/target.hpp"

namespace xf::postgres::detail {

struct connection_closer {
  void operator()(PGconn* server) const noexcept { PQfinish(server); }
};
using native_connection = std::unique_ptr<PGconn, connection_closer>;

struct dialled {
  native_connection server;
  bool needs_primary;
};

/// Connects and logs in, without blocking this thread's loop. It borrows `where`. `limit` is for each address.
xfuture<dialled> dial(const target& where, net::resolver names, clock::duration limit);

}  // namespace xf::postgres::detail
