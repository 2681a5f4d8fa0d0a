#include <xfuture/core/steps.hpp>

#include <fcntl.h>

#include <cerrno>
#include <string>

#include "core/internal/descriptor.hpp"
#include "core/internal/loop_operation.hpp"

namespace xf::detail {
namespace {

constinit thread_local clock::rep waits_begun = 0;

// It watches a copy of the descriptor, since several may wait on one, and its owner may close it at any time.
class descriptor_wait final : public loop_operation<void>,
                              private descriptor_observer,
                              private timer,
                              private loop_resource {
 public:
  explicit descriptor_wait(step_wait wanted)
      : loop_operation(loop_core::current("wait for a descriptor")), wanted_(wanted) {}

  std::string describe() const override { return "descriptor " + std::to_string(wanted_.descriptor); }

 private:
  void start() noexcept override {
    try {
      copy_ = descriptor(::fcntl(wanted_.descriptor, F_DUPFD_CLOEXEC, 0));
      if (const int number = errno; !copy_) error::from_errno("wait for " + describe(), number).raise();
      watch_ = loop().poller().watch(copy_.get(), *this);
    } catch (...) {
      return fail(current_error());
    }
    loop().add(static_cast<loop_resource&>(*this));
    if (wanted_.events != io_events::writable) watch_->await(readiness::readable);
    if (wanted_.events != io_events::readable) watch_->await(readiness::writable);
  }

  // Deadlines in the distant past fire in this same turn, and so sort the waits that are ready together.
  void on_ready(readiness /*condition*/) noexcept override {
    try {
      arm(clock::time_point::min() + clock::duration(place_in_line_));
    } catch (const std::bad_alloc&) {
      resolve();
    }
  }

  void on_time() noexcept override { resolve(); }
  void on_loop_stop() noexcept override { close(); }
  void withdraw() noexcept override {
    disarm();
    unlink();
    watch_.reset();
  }

  const step_wait wanted_;
  const clock::rep place_in_line_ = ++waits_begun;
  descriptor copy_;
  descriptor_watch::pointer watch_;
};

}  // namespace

xfuture<void> wait_until_ready(step_wait wanted) { return (new descriptor_wait(wanted))->launch(budget_rule::ignore); }

}  // namespace xf::detail
