#pragma once

#include <chrono>
#include <string_view>

#include <xfuture/net/stream.hpp>

namespace xf::net {

struct dial_options {
  clock::duration timeout = std::chrono::seconds(30);  ///< for the whole dial
  stream_options stream = {};
};

/// Connects to `target`, on this thread's loop. Fails with `state` if there is none.
/// Cancelling closes the socket before the future ends.
xfuture<stream> dial(const address& target, const dial_options& options = {});
/// `target` is what `address::parse` reads.
xfuture<stream> dial(std::string_view target, const dial_options& options = {});

}  // namespace xf::net
