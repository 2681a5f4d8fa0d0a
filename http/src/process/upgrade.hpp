#pragma once

#include <vector>

#include <xfuture/core/loop.hpp>

#include "http/src/process/inheritance.hpp"

namespace xf::http::detail {

/// A server, as an upgrade sees it. The calls come from any thread, and none comes once `leave_upgrades` has returned.
class upgradable {
 public:
  virtual const loop_handle& home() const noexcept = 0;
  /// Adds copies of its sockets. Returns false if it is shutting down.
  virtual bool offer_sockets(std::vector<handed_socket>& into) = 0;
  /// The successor serves now.
  virtual void give_way() noexcept = 0;
  /// The successor has failed.
  virtual void carry_on() = 0;

 protected:
  upgradable() = default;
  ~upgradable() = default;
};

void join_upgrades(upgradable& server);
void leave_upgrades(upgradable& server) noexcept;
/// Whether a successor has been started, and is not ready yet.
bool is_upgrading() noexcept;

}  // namespace xf::http::detail
