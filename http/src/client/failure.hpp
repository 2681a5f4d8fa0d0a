#pragma once

#include <string_view>

#include <xfuture/http/client.hpp>

#include "http/internal/url.hpp"

namespace xf::http::detail {

/// `cause`, with the request and its phase in front of it, where `phase_of` and `never_sent` find them.
xf::error request_failure(std::string_view method, const url& where, request_phase phase, bool was_sent,
                          const xf::error& cause) noexcept;

inline xf::error deadline_passed() noexcept { return {error_kind::timeout, "", "the deadline passed"}; }

}  // namespace xf::http::detail
