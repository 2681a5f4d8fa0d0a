#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/http/server.hpp>

namespace xf::conf::detail {

/// What a listener means for the routes.
struct listener_role {
  std::string place;
  std::string name;  ///< if the file gives it none, this is made of its address
  bool is_named = false;
  bool has_tls = false;
  std::optional<std::uint16_t> https_port = {};  ///< where it sends its clients
};

/// The names that listeners give up in a reload while they keep their address. A server cannot change a name and the
/// routes in one step, so a request may still come with one of these, and must then take the earlier routes.
/// Throws an `argument` error if the name would not tell: that is, if a renaming hands it to another listener.
std::vector<std::string> names_given_up(std::string_view file, const std::vector<http::endpoint>& earlier,
                                        const std::vector<http::endpoint>& wanted);

}  // namespace xf::conf::detail
