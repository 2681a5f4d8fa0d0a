#pragma once

#include "tls/src/engine.hpp"

namespace xf::tls::detail {

/// How long a connection that has failed may take to send its alert.
inline constexpr clock::duration time_for_an_alert = std::chrono::seconds(1);

/// Makes a stream of a finished handshake. It becomes the observer of `below`, on which `running` works.
net::stream open_secure_stream(net::stream below, std::unique_ptr<engine> running);

}  // namespace xf::tls::detail
