#pragma once

#include <string_view>

#include <xfuture/core/error.hpp>

namespace xf::redis::detail {

/// From a reply that is an error, as it stands on the wire.
error server_error(std::string_view operation, std::string_view wire) noexcept;
/// For a command that cannot have run, because of `cause`.
error not_sent(std::string_view operation, const error& cause) noexcept;
/// For one that was sent on a connection which `cause` has ended.
error unanswered(std::string_view operation, const error& cause) noexcept;
error silence() noexcept;

}  // namespace xf::redis::detail
