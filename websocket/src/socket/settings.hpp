#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include <xfuture/core/clock.hpp>
#include <xfuture/core/detail/pool.hpp>
#include <xfuture/core/error.hpp>

#include "http/internal/memory_account.hpp"
#include "websocket/src/frame/frame.hpp"

namespace xf::websocket::detail {

/// What the options and the handshake decide about a socket, checked and made small.
struct socket_settings : xf::detail::pooled {
  using milliseconds = std::chrono::duration<std::uint32_t, std::milli>;

  /// From the options of either role. Throws an `argument` error that names a bad one.
  template <class Options>
  socket_settings(role own_role, const Options& options)
      : max_message(static_cast<std::uint32_t>(options.max_message)),
        ping_interval(shortened(options.ping_interval)),
        ping_timeout(shortened(options.ping_timeout)),
        close_timeout(shortened(options.close_timeout)),
        own(own_role) {
    const auto require = [](bool condition, std::string_view fault) {
      if (!condition) throw exception(error_kind::argument, "WebSocket options", fault);
    };
    require(options.max_message != 0 && options.max_message <= largest_message, "max_message is not from 1 to 1 GiB");
    require(options.ping_interval >= clock::duration::zero(), "ping_interval is negative");
    require(options.ping_timeout > clock::duration::zero(), "ping_timeout is not positive");
    require(options.close_timeout > clock::duration::zero(), "close_timeout is not positive");
  }

  static milliseconds shortened(clock::duration time) noexcept {
    return std::chrono::ceil<milliseconds>(std::clamp<clock::duration>(time, {}, milliseconds::max()));
  }

  std::unique_ptr<const std::string> subprotocol;
  http::detail::account_handle account;  // of the request, or one above it
  std::uint32_t max_message;
  milliseconds ping_interval;
  milliseconds ping_timeout;
  milliseconds close_timeout;
  deflate_settings deflate;
  role own;
};

}  // namespace xf::websocket::detail
