#include "core/src/sync/pool_client.hpp"

#include "core/internal/loop_core.hpp"

namespace xf::detail {

// It has no bridge, which may leave the publication to a cancelling thread: the hold on the loop must outlast that.
class pool_client::ticket final : public work, public pooled {
 public:
  ticket(pool_client& client, pool_work& given, permit place) noexcept
      : work([](work& self) noexcept { static_cast<ticket&>(self).perform(); }),
        client_(&client),
        work_(std::move(given)),
        place_(std::move(place)) {}

  // Nobody else has the future yet, so only the client can ask to cancel before the ticket is in the queue.
  void launch() noexcept {
    work_.own.add_hook(on_cancel_);
    client_->stopping_.add_hook(on_stop_);
    try {
      if (client_->stopping_.requested() || !client_->threads().push(*this)) finish(future_state::closed);
    } catch (...) {
      work_.own.store_error(current_error());
      finish(future_state::failed);
    }
  }

 private:
  struct hook : cancel_hook {
    hook(void (*callback)(cancel_hook&) noexcept, ticket& self) noexcept : cancel_hook(callback), owner(self) {}
    ticket& owner;
  };

  static void drop_if_queued(cancel_hook& fired) noexcept {
    ticket& self = static_cast<hook&>(fired).owner;
    if (self.client_->threads().take_back(self)) self.finish(future_state::cancelled);
  }

  static void pass_stop_on(cancel_hook& fired) noexcept { static_cast<hook&>(fired).owner.work_.own.request_now(); }

  void perform() noexcept {
    place_.release();
    const bool unwanted = work_.own.requested() || client_->stopping_.requested();
    finish(unwanted ? future_state::cancelled : call());
  }

  future_state call() noexcept {
    try {
      return work_.function(work_.own);
    } catch (...) {
      const error escaped = current_error();
      if (confirms_cancel(work_.own, escaped)) return future_state::cancelled;
      work_.own.store_error(escaped);
      return future_state::failed;
    }
  }

  void finish(future_state ending) noexcept {
    work_.own.remove_hook(on_cancel_);
    client_->stopping_.remove_hook(on_stop_);
    place_.release();
    work_.finish(ending);
    delete this;
  }

  outside_work for_the_submitting_loop_;
  counted<pool_client> client_;
  pool_work work_;
  permit place_;
  hook on_cancel_{drop_if_queued, *this};
  hook on_stop_{pass_stop_on, *this};
};

void retain(pool_client& client) noexcept { client.owners_.add(); }

void release(pool_client& client) noexcept {
  if (client.owners_.drop()) client.on_last_release();
}

void pool_client::start(pool_work& work, permit place) noexcept {
  try {
    (new ticket(*this, work, std::move(place)))->launch();
  } catch (const std::bad_alloc&) {
    work.fail(current_error());
  }
}

}  // namespace xf::detail
