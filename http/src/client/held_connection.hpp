#pragma once

#include <xfuture/net/stream.hpp>

#include "http/internal/access.hpp"

namespace xf::http::detail {

/// The empty body of an answer that has switched protocols, which holds the connection for `take_connection`.
struct held_connection final : counted_source {
  held_connection(net::stream held, account_handle of_connection) noexcept
      : connection(std::move(held)), above(std::move(of_connection)) {}

  /// Null for any other body.
  static held_connection* in(const body& content) noexcept {
    return dynamic_cast<held_connection*>(access::source_of(content));
  }

  xfuture<piece> read() override { return resolved(piece()); }
  std::optional<std::uint64_t> size() const noexcept override { return 0; }
  account_handle account() const noexcept override { return above; }

  net::stream connection;
  const account_handle above;
};

}  // namespace xf::http::detail
