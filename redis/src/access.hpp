#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/redis/client.hpp>

namespace xf::redis::detail {

/// The library's own way into its handles.
struct access {
  static std::string_view wire_of(const command& asked) noexcept { return asked.wire_; }
  static std::string take_wire(command& asked) noexcept { return std::move(asked.wire_); }
  static std::string_view wire_of(const reply& given) noexcept { return given.wire_.view(); }
  static const std::shared_ptr<client_core>& core_of(const client& handle) noexcept { return handle.core_; }
  static connection make_connection(std::shared_ptr<session> core) noexcept { return connection(std::move(core)); }
};

}  // namespace xf::redis::detail
