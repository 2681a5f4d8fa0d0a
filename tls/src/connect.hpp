#pragma once

#include <xfuture/tls/stream.hpp>

namespace xf::tls::detail {

/// `tls::connect`, with errors that name `operation`.
xfuture<net::stream> connect_as(std::string operation, net::stream plain, const connect_options& options);

}  // namespace xf::tls::detail
