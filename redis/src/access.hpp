#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/redis/client.hpp>

namespace xf::redis::detail {

/// The library's own way into its handles.
struct access {
  static std::string_view wire_of(const command& asked) noexcept {
    return asked.short_size_ != 0 ? std::string_view(asked.short_wire_.data(), asked.short_size_) : asked.long_wire_;
  }
  /// Throws for a command that has lost its bytes to a move.
  static std::string_view name_of(const command& asked) {
    return wire_of(asked).substr(asked.name_at_, asked.name_size_);
  }
  static std::string take_wire(command& asked) {
    return asked.short_size_ != 0 ? std::string(wire_of(asked)) : std::move(asked.long_wire_);
  }
  static std::string_view wire_of(const reply& given) noexcept { return given.wire_.view(); }
  static const std::shared_ptr<client_core>& core_of(const client& handle) noexcept { return handle.core_; }
  static connection make_connection(std::shared_ptr<session> core) noexcept { return connection(std::move(core)); }
};

}  // namespace xf::redis::detail
