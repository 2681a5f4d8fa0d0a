#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>

#include <xfuture/asio/detail/asio_watch.hpp>
#include <xfuture/core/error.hpp>

#include "core/internal/poller.hpp"

namespace xf::detail {
namespace {

/// The portable driver: the loop waits by running an `io_context` of its own.
class asio_poller final : public poller {
 public:
  // The first descriptor makes the reactor. Making it here lets it fail here, and not under a shortage later.
  asio_poller() { const asio::posix::stream_descriptor first(context_); }

  void wait(clock::duration limit) override {
    if (limit > clock::duration::zero() && watches_.ready.empty()) {
      context_.run_one_for(std::min<clock::duration>(limit, std::chrono::hours(1)));
    }
    // A wake-up that this clears is not lost: the loop looks for its cause next.
    context_.restart();
    context_.poll();
  }

  void dispatch() noexcept override { watches_.dispatch(); }
  void submit() noexcept override {}
  void wake() noexcept override { context_.stop(); }

  descriptor_watch::pointer watch(int descriptor, descriptor_observer& observer) override {
    try {
      return descriptor_watch::pointer(new asio_watch(context_, watches_, descriptor, observer));
    } catch (const std::system_error& failure) {
      throw exception(error::from_errno("watch a descriptor", failure.code().value()));
    }
  }

 private:
  watch_set watches_;
  asio::io_context context_{1};
  asio::executor_work_guard<asio::io_context::executor_type> keeps_waiting_{context_.get_executor()};
};

}  // namespace

std::unique_ptr<poller> make_asio_poller() {
  try {
    return std::make_unique<asio_poller>();
  } catch (const std::system_error& failure) {
    throw exception(error::from_errno("start a loop", failure.code().value()));
  }
}

}  // namespace xf::detail
