#include <xfuture/http/handler.hpp>

#include <xfuture/core/detail/follower.hpp>

#include "http/internal/access.hpp"

namespace xf::http {
namespace {

class kept_reply final : public xf::detail::follower<response> {
 public:
  explicit kept_reply(detail::handler_core& owner) : owner_(&owner) {}

  xfuture<response> source;

 private:
  void source_ended() noexcept override { xf::detail::forward_ending(source, out_); }

  detail::counted<detail::handler_core> owner_;
};

}  // namespace

void detail::refuse_empty_callable(std::string_view what) {
  throw exception(error_kind::argument, what, "the callable is empty");
}

xfuture<response> detail::to_future(reply given, handler_core& owner) {
  if (given.now) return resolved(std::move(*given.now));
  if (given.later.done()) return std::move(given.later);
  kept_reply* keeper = nullptr;
  try {
    keeper = new kept_reply(owner);
  } catch (const std::bad_alloc&) {
    // Nothing could tell when the handler has ended, so it must stay for good.
    retain(owner);
    return std::move(given.later);
  }
  keeper->source = std::move(given.later);
  return keeper->follow(keeper->source, xf::detail::requests::pass_on);
}

xfuture<response> handler::operator()(request incoming) const {
  try {
    return detail::to_future(core_->call(std::move(incoming)), *core_);
  } catch (...) {
    return failed<response>(xf::detail::current_error());
  }
}

}  // namespace xf::http
