#pragma once

#include <memory>
#include <optional>

#include <xfuture/websocket/message.hpp>

#include "core/internal/monitor.hpp"
#include "websocket/src/frame/publication.hpp"
#include "websocket/src/socket/lag.hpp"

namespace xf::websocket::detail {

/// The messages that wait for one `topic_reader`. Any thread.
class reader_queue final : public xf::detail::monitor {
 public:
  reader_queue(std::size_t max_backlog, http::detail::account_handle account) noexcept
      : max_backlog_(max_backlog), charge_(std::move(account)) {}
  ~reader_queue() override { clear(); }

  /// It may end a receive, so a caller that holds a lock postpones the listeners.
  void push(const std::shared_ptr<publication>& published) noexcept;
  xfuture<message> receive();

 private:
  struct entry;
  class receiver;

  std::optional<xf::error> store(const std::shared_ptr<publication>& published) noexcept;
  message pop() noexcept;
  void clear() noexcept;
  void serve() noexcept override;
  void on_last_handle() noexcept override;

  const std::size_t max_backlog_;
  xf::detail::list<entry> entries_;
  xf::detail::wait_queue<receiver> receivers_;
  std::size_t size_ = 0;
  std::size_t largest_ = 0;  // of the messages since it was last empty
  std::optional<catching_up> lagging_;
  std::optional<xf::error> cut_off_;  // why it takes no more
  http::detail::memory_charge charge_;
};

}  // namespace xf::websocket::detail
