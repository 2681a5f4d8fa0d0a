#pragma once

#include <xfuture/core/detail/follower.hpp>
#include <xfuture/http/handler.hpp>

#include "core/internal/ending.hpp"
#include "http/internal/access.hpp"
#include "http/src/handlers/router/follower_room.hpp"

namespace xf::http::detail {

/// Whether some of the code that made `message` is still to run.
inline bool runs_on(const response& message) noexcept {
  return access::source_of(message.body()) != nullptr || access::has_sequel(message);
}

inline response&& kept_with(shared_code& owner, response&& message) {
  if (runs_on(message)) access::hooks_of(message).keep(owner);
  return std::move(message);
}

class kept_reply final : public xf::detail::follower<response> {
 public:
  explicit kept_reply(shared_code& owner) : owner_(&owner) {}

  xfuture<response> source;

 private:
  void source_ended() noexcept override {
    if (!xf::detail::has_value(source)) return xf::detail::forward_ending(source, out_);
    try {
      out_.resolve(kept_with(*owner_, std::move(source).get()));
    } catch (...) {
      out_.fail(xf::detail::current_error());
    }
  }

  xf::detail::counted<shared_code> owner_;
};

/// Gives the reply of `call`, which takes `incoming`, or what it throws. It keeps `owner` alive while the reply is
/// pending, and then for as long as the response runs on.
template <class Call>
xfuture<response> call_keeping(shared_code& owner, const request& incoming, Call call) {
  try {
    access::data_of(incoming).lend();
    follower_room<kept_reply> room;
    reply given = call();
    if (given.now) return resolved(kept_with(owner, std::move(*given.now)));
    if (!given.later.done()) return room.follow(std::move(given.later), owner);
    if (!xf::detail::has_value(given.later) || !runs_on(given.later.get())) return std::move(given.later);
    return resolved(kept_with(owner, std::move(given.later).get()));
  } catch (...) {
    return failed<response>(xf::detail::current_error());
  }
}

}  // namespace xf::http::detail
