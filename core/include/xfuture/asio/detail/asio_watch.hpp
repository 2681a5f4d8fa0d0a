#pragma once

#include <array>
#include <cstddef>
#include <system_error>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <xfuture/core/detail/pool_allocator.hpp>
#include <xfuture/core/detail/reactor.hpp>

namespace xf::detail {

/// Waits for a descriptor on the reactor of an `io_context`: the portable driver's own, or the user's.
class asio_watch : public reactor_watch {
 public:
  /// Throws a `std::system_error` if the reactor refuses the descriptor.
  asio_watch(asio::io_context& context, watch_set& set, int descriptor, descriptor_observer& observer)
      : reactor_watch(set, descriptor, observer), registration_(context, descriptor) {}

 protected:
  void start_wait(readiness condition) noexcept override {
    static constexpr std::array kinds = {stream::wait_read, stream::wait_write, stream::wait_error};
    try {
      registration_.async_wait(kinds[static_cast<std::size_t>(condition)],
                               handler{counted<reactor_watch>(this), condition});
    } catch (...) {
      wait_ended(condition);  // a spurious call, after which the observer asks again
    }
  }

 private:
  using stream = asio::posix::stream_descriptor;

  struct handler {
    using allocator_type = pool_allocator<char>;

    allocator_type get_allocator() const noexcept { return {}; }
    void operator()(const std::error_code& /*found_by_the_next_call*/) const noexcept {
      static_cast<asio_watch&>(*watch).wait_ended(condition);
    }

    counted<reactor_watch> watch;
    readiness condition;
  };

  void deregister() noexcept override { registration_.release(); }

  stream registration_;
};

}  // namespace xf::detail
