#include <xfuture/core/time.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/middleware.hpp>

#include "http/src/handlers/router/filter.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

/// Answers for a source that has failed because the time was up.
class late_reply final : public xf::detail::follower<response> {
 public:
  explicit late_reply(clock::time_point due) : due_(due) {}

  xfuture<response> source;

 private:
  void source_ended() noexcept override {
    if (source.state() != future_state::failed || !xf::detail::error_of(source).is(error_kind::timeout) ||
        clock::now() < due_) {
      return xf::detail::forward_ending(source, out_);
    }
    try {
      out_.resolve(response(error(503, "the request took too long")));
    } catch (...) {
      out_.fail(xf::detail::current_error());
    }
  }

  clock::time_point due_;
};

class deadline_filter final : public detail::filter {
 public:
  explicit deadline_filter(clock::duration limit) noexcept : limit_(limit) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& rest,
                                     detail::reply_steps& /*steps*/) override {
    const clock::time_point due = clock::after(limit_);
    detail::follower_room<late_reply> room;
    detail::reply given = rest.pass(std::move(incoming));
    if (!given.later.done()) given.later = room.follow(xf::timeout(std::move(given.later), due), due);
    return given;
  }

 private:
  clock::duration limit_;
};

}  // namespace

middleware deadline(clock::duration limit) {
  detail::require_option(limit > clock::duration::zero(), "deadline", "the limit is not positive");
  return detail::make_filter<deadline_filter>(limit);
}

}  // namespace xf::http
