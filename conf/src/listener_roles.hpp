#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace xf::conf::detail {

/// What a listener means for the routes.
struct listener_role {
  std::string place;
  std::string name;  ///< if the file gives it none, this is made of its address
  bool is_named = false;
  bool has_tls = false;
  std::optional<std::uint16_t> https_port = {};  ///< where it sends its clients
};

}  // namespace xf::conf::detail
