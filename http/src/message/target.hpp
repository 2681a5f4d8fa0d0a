#pragma once

#include <string_view>

namespace xf::http::detail {

/// The parts of a request's target, still encoded. They point into the target or at static text.
struct target_parts {
  std::string_view authority;  // only in the absolute and authority forms
  std::string_view path;       // "/" if an absolute target has none, "*" for that target, empty in the authority form
  std::string_view query;      // without the '?'
};

target_parts split_target(std::string_view target) noexcept;

/// Whether `target` starts with "http://" or "https://", in any letter case.
bool is_absolute_target(std::string_view target) noexcept;

enum class port_rule : bool { optional, required };

/// Whether `text` is a host name or an address and then perhaps a port, with no user name.
bool is_authority(std::string_view text, port_rule port = port_rule::optional) noexcept;

}  // namespace xf::http::detail
