#pragma once

#include <memory>

#include <xfuture/core/detail/follower.hpp>
#include <xfuture/http/handler.hpp>

namespace xf::http::detail {

class kept_reply final : public xf::detail::follower<response> {
 public:
  explicit kept_reply(handler_core& owner) : owner_(&owner) {}

  xfuture<response> source;

 private:
  void source_ended() noexcept override { xf::detail::forward_ending(source, out_); }

  xf::detail::counted<handler_core> owner_;
};

/// Gives the reply of `call`, or what it throws, as a future that keeps `owner` alive while it is pending.
template <class Call>
xfuture<response> call_keeping(handler_core& owner, Call call) {
  try {
    // It comes first, since a running handler must not be left without one.
    auto keeper = std::make_unique<kept_reply>(owner);
    reply given = call();
    if (given.now) return resolved(std::move(*given.now));
    if (given.later.done()) return std::move(given.later);
    keeper->source = std::move(given.later);
    kept_reply* const started = keeper.release();
    return started->follow(started->source, xf::detail::requests::pass_on);
  } catch (...) {
    return failed<response>(xf::detail::current_error());
  }
}

}  // namespace xf::http::detail
