#pragma once

#include <memory>
#include <vector>

#include "redis/src/client_core.hpp"

namespace xf::redis::detail {

/// The use of one exclusive connection, on its loop. When it is destroyed, on any thread, the connection is kept for
/// the next user if nothing of this one is left on it, and closed otherwise.
class session : public std::enable_shared_from_this<session> {
 public:
  static xfuture<std::shared_ptr<session>> open(std::shared_ptr<client_core> owner);
  session(std::shared_ptr<client_core> owner, permit place);
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  ~session();

  /// Any thread.
  const loop_handle& home() const noexcept { return pool_->loop; }

  xfuture<reply> call(command asked);
  /// With `takes_nil`, a watched key that has changed is no failure.
  xfuture<reply> transact(std::vector<command> commands, bool takes_nil);

 private:
  xfuture<reply> block(command asked);
  xfuture<void> learn_id(std::string operation);
  xfuture<void> watch_for_silence();
  xfuture<bool> unblock(xfuture<reply> answer);

  const std::shared_ptr<client_core> owner_;
  const std::shared_ptr<loop_connections> pool_;
  permit place_;
  exclusive_line own_;
  const mutex turn_;
  bool is_watching_ = false;
  bool is_altered_ = false;
};

}  // namespace xf::redis::detail
