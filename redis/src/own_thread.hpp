#pragma once

#include <memory>
#include <thread>
#include <utility>

#include <xfuture/core/runtime.hpp>

namespace xf::redis::detail {

/// A loop on a thread of its own, which stops when this is destroyed.
class own_thread {
 public:
  own_thread() = default;
  own_thread(const own_thread&) = delete;
  own_thread& operator=(const own_thread&) = delete;
  // A call that outlasts its user's handles drops the last one on this very thread, which cannot wait for itself.
  ~own_thread() {
    if (loop_.is_current()) std::thread([last = std::move(runtime_)] {}).detach();
  }

  const loop_handle& loop() const noexcept { return loop_; }

 private:
  std::unique_ptr<runtime> runtime_ = std::make_unique<runtime>(1);
  const loop_handle loop_ = runtime_->at(0);
};

/// Calls `function`, which returns a future, now if this is the thread of `home`, and otherwise as a task there.
template <class F>
auto run_on(const loop_handle& home, F function) {
  return home.is_current() ? function() : home.spawn(std::move(function));
}

/// The same for one that returns nothing. It is dropped if the loop has stopped, which has closed the connections.
template <class F>
void tell(const loop_handle& home, F function) {
  home.is_current() ? function() : home.execute(std::move(function));
}

}  // namespace xf::redis::detail
