#include <algorithm>
#include <cerrno>

#include "core/internal/loop_operation.hpp"
#include "net/internal/native_address.hpp"
#include "net/src/testing/memory_socket.hpp"

namespace xf::net::detail {
namespace {

// Without an answer it tries again as Linux does: after a second, then twice as long each time, for 127 s in all.
constexpr clock::duration first_pause = std::chrono::seconds(1);
constexpr clock::duration last_pause = std::chrono::seconds(64);

class memory_dial final : public xf::detail::loop_operation<stream>,
                          private xf::detail::timer,
                          private xf::detail::loop_resource {
 public:
  memory_dial(std::shared_ptr<memory_network> network, address target, const dial_options& options,
              clock::duration delay)
      : loop_operation(network->loop()),
        network_(std::move(network)),
        target_(std::move(target)),
        stream_options_(options.stream),
        deadline_(clock::after(options.timeout)),
        delay_(delay) {}

 private:
  void start() noexcept override {
    loop().add(static_cast<loop_resource&>(*this));
    try_after(delay_);
  }

  void try_after(clock::duration time) noexcept {
    try {
      arm(std::min(deadline_, clock::after(time)));
    } catch (...) {
      fail(xf::detail::current_error());
    }
  }

  void on_time() noexcept override {
    if (loop().now() >= deadline_) return fail(error_at("dial", target_, error_kind::timeout, "no answer in time"));
    if (pause_ > last_pause) return fail(error_at("dial", target_, ETIMEDOUT));
    try {
      if (auto socket = network_->connect(target_))
        return resolve(open_memory_stream(std::move(socket), stream_options_));
    } catch (...) {
      return fail(xf::detail::current_error());
    }
    try_after(std::exchange(pause_, 2 * pause_));
  }

  void withdraw() noexcept override {
    disarm();
    unlink();
  }
  void on_loop_stop() noexcept override { close(); }
  bool reaches_outside() const noexcept override { return false; }
  std::string describe() const override { return "dial " + target_.text(); }

  const std::shared_ptr<memory_network> network_;
  const address target_;
  const stream_options stream_options_;
  const clock::time_point deadline_;
  const clock::duration delay_;
  clock::duration pause_ = first_pause;
};

}  // namespace

xfuture<stream> start_dial(std::shared_ptr<memory_network> network, const address& target, const dial_options& options,
                           clock::duration delay) {
  return (new memory_dial(std::move(network), target, options, delay))->launch();
}

}  // namespace xf::net::detail
