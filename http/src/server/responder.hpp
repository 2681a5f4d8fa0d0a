#pragma once

#include <cstdint>
#include <optional>

#include "http/internal/access.hpp"
#include "http/src/exchange/body_sender.hpp"

namespace xf::http::detail {

class server_exchange;

/// Takes one handler's reply to the client: waits for it, has its body sent, and cancels both if the client leaves.
/// It must not be destroyed before `advance` has said that they have ended.
class responder final : public xf::detail::pooled {
 public:
  responder(server_exchange& owner, reply given) noexcept;
  ~responder() { when_idle_.unlink(); }

  /// Returns whether it is done.
  bool advance() noexcept;
  /// How many bytes of the body have been given to the stream.
  std::uint64_t sent() const noexcept { return sender_.sent(); }

  // Call `advance` after these two.
  /// Nothing more can be sent. Cancels the handler or the producer.
  void abandon(const xf::error& why) noexcept;
  /// The client will send no more, and may have left. Whatever then waits on anything but `offloaded_work` is
  /// cancelled.
  void suspect_departure() noexcept { may_have_left_ = true; }

 private:
  enum class phase : std::uint8_t { handling, streaming, joining };

  void take_reply();
  void send();
  bool begin_tunnel();
  std::optional<xf::error> begin_body();
  void answer_instead(const xf::error& why);
  void pump();
  void break_off(const xf::error& why) noexcept;
  void stop_body() noexcept;
  void look_when_idle() noexcept;
  void cancel_awaited() noexcept;

  server_exchange& owner_;
  xf::detail::method_hook<xf::detail::future_watch, &exchange::wake> reply_watch_;
  xf::detail::method_hook<xf::detail::work, &responder::cancel_awaited> when_idle_{*this};
  xf::detail::method_hook<xf::detail::coarse_timer, &responder::look_when_idle> after_work_{*this};

  xfuture<response> reply_;
  std::optional<response> response_;
  body_sender sender_;

  std::uint32_t steps_of_work_ = 0;
  std::uint8_t looks_left_ = 0;
  phase phase_ = phase::handling;
  bool holds_head_ = false;
  bool abandoned_ = false;
  bool may_have_left_ = false;
};

}  // namespace xf::http::detail
