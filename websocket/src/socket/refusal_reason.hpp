#pragma once

#include "http/internal/memory_account.hpp"

namespace xf::websocket::detail {

/// What a close with 1013 tells the peer.
inline const char* reason_for(http::detail::refusal_cause cause) noexcept {
  return cause == http::detail::refusal_cause::connection_memory ? "the sockets of this connection hold too much memory"
                                                                 : "the memory that peers may use is used up";
}

}  // namespace xf::websocket::detail
