#include "core/src/sync/pool_work.hpp"

#include "core/internal/ending.hpp"

namespace xf::detail {

void retain(pool_client& client) noexcept { client.owners_.add(); }

void release(pool_client& client) noexcept {
  if (client.owners_.drop()) client.on_last_release();
}

pool_work& make_pool_work(state_base& target, pool_function function) {
  return *new pool_work(target, std::move(function));
}

pool_work::stop_hook::stop_hook(state_base& own) noexcept
    : cancel_hook([](cancel_hook& self) noexcept { static_cast<stop_hook&>(self).target.request_cancel_now(); }),
      target(own) {}

pool_work::pool_work(state_base& target, pool_function function) noexcept
    : bridge_core(&target),
      work([](work& self) noexcept { static_cast<pool_work&>(self).perform(); }),
      function_(std::move(function)),
      on_client_stop_(target) {
  target.retain_promise();
}

void pool_work::start(pool_client& client, permit place) noexcept {
  for_the_submitting_loop_.emplace();
  client_ = counted<pool_client>(&client);
  place_ = std::move(place);
  client.stopping().add_hook(on_client_stop_);
  try {
    if (client.stopping().cancel_requested() || !client.threads().push(*this)) end(future_state::closed);
  } catch (...) {
    target().store_error(current_error());
    end(future_state::failed);
  }
  attach(on_cancel::stop);
}

void pool_work::refuse(future_state ending, const error* failure) noexcept {
  report(ending, failure);
  attach(on_cancel::nothing);
}

// Work that already runs sees the cancellation through its token.
void pool_work::stop() {
  if (client_->threads().take_back(*this)) end(future_state::cancelled);
}

void pool_work::perform() noexcept {
  place_.release();
  const bool unwanted = target().cancel_requested() || client_->stopping().cancel_requested();
  end(unwanted ? future_state::cancelled : call_function());
}

future_state pool_work::call_function() noexcept {
  const local_scope inherited = std::move(locals_).enter();
  try {
    return function_(target());
  } catch (...) {
    return store_failure(target(), current_error());
  }
}

// The function is destroyed here, since that may block too, and the bridge may finish on a loop's thread.
void pool_work::end(future_state ending) noexcept {
  client_->stopping().remove_hook(on_client_stop_);
  place_.release();
  function_.reset();
  begin_report();
  finish_report(target().claim() ? ending : future_state::pending);
}

// The loop must not stop, or let virtual time jump, between the end of the work and the end of its future.
void pool_work::finish(future_state ending) noexcept {
  const std::optional<outside_work> until_published = std::move(for_the_submitting_loop_);
  const counted<pool_client> client = std::move(client_);
  bridge_core::finish(ending);
}

}  // namespace xf::detail
