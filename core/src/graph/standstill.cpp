#include <xfuture/graph/standstill.hpp>

#include <condition_variable>
#include <mutex>

#include <xfuture/core/runtime.hpp>

namespace xf {

class standstill::gate {
 public:
  /// Blocks until the loop stands at the gate. False if it has dropped the work instead, because it is stopping.
  static bool park(const std::shared_ptr<gate>& self, const loop_handle& loop) {
    // The deleter runs when the work is destroyed, whether it has run or not.
    std::shared_ptr<gate> visitor(self.get(), [self](gate* left) { left->change([&] { left->one_left_ = true; }); });
    std::unique_lock guard(self->mutex_);
    const std::size_t wanted = self->parked_ + 1;
    guard.unlock();
    loop.execute([at = std::move(visitor)] { at->stand(); });
    guard.lock();
    self->changed_.wait(guard, [&] { return self->parked_ == wanted || self->one_left_; });
    return !self->one_left_;
  }

  void open() noexcept {
    change([this] { open_ = true; });
  }

 private:
  template <class Change>
  void change(Change apply) noexcept {
    const std::lock_guard guard(mutex_);
    apply();
    changed_.notify_all();
  }

  void stand() {
    change([this] { ++parked_; });
    std::unique_lock guard(mutex_);
    changed_.wait(guard, [this] { return open_; });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t parked_ = 0;
  bool one_left_ = false;
  bool open_ = false;
};

void standstill::opener::operator()(gate* shut) const noexcept { shut->open(); }

standstill::standstill(const runtime& parked) : gate_(std::make_shared<gate>()), shut_(gate_.get()) {
  for (std::size_t index = 0; index < parked.size(); ++index) {
    if (detail::access::core_of(parked.at(index)) == detail::this_thread.loop) {
      throw exception(error_kind::state, "standstill", "one of the runtime's own threads would wait for itself");
    }
  }
  // One after the other, so that two standstills cannot each hold a loop that the other waits for.
  for (std::size_t index = 0; index < parked.size(); ++index) {
    if (!gate::park(gate_, parked.at(index)))
      throw exception(error_kind::closed, "standstill", "the runtime has stopped");
  }
}

}  // namespace xf
