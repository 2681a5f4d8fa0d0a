#include <array>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>

#include <xfuture/core/detail/pool.hpp>
#include <xfuture/core/detail/work.hpp>
#include <xfuture/core/error.hpp>

#include "core/internal/poller.hpp"

namespace xf::detail {
namespace {

template <class T>
struct pool_allocator {
  using value_type = T;

  pool_allocator() noexcept = default;
  template <class U>
  pool_allocator(const pool_allocator<U>& /*other*/) noexcept {}

  T* allocate(std::size_t count) { return static_cast<T*>(pool_allocate(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { pool_free(block, count * sizeof(T)); }
  bool operator==(const pool_allocator& /*other*/) const noexcept = default;
};

// Asio's handlers only note what is ready, so that observers run after the loop has read its clock.
class asio_watch final : public descriptor_watch, public list_node<asio_watch>, public pooled {
 public:
  asio_watch(asio::io_context& context, list<asio_watch>& fired, int descriptor, descriptor_observer& observer)
      : descriptor_(context, descriptor), fired_list_(fired), observer_(&observer) {}

  void await(readiness condition) noexcept override {
    if ((awaited_ & bit(condition)) != 0) return;
    awaited_ |= bit(condition);
    static constexpr std::array kinds = {stream::wait_read, stream::wait_write, stream::wait_error};
    try {
      descriptor_.async_wait(kinds[static_cast<std::size_t>(condition)], handler(*this, condition));
    } catch (...) {
      fire(condition);  // a spurious call, after which the observer asks again
    }
  }

  void deliver() noexcept {
    ++holds_;
    const unsigned fired = std::exchange(fired_, 0);
    for (const readiness condition : {readiness::readable, readiness::writable, readiness::broken}) {
      if ((fired & bit(condition)) == 0 || observer_ == nullptr) continue;
      awaited_ &= ~bit(condition);
      observer_->on_ready(condition);
    }
    let_go();
  }

 private:
  using stream = asio::posix::stream_descriptor;

  class handler {
   public:
    using allocator_type = pool_allocator<char>;

    handler(asio_watch& watch, readiness condition) noexcept : watch_(&watch), condition_(condition) { ++watch.holds_; }
    handler(handler&& other) noexcept : watch_(std::exchange(other.watch_, nullptr)), condition_(other.condition_) {}
    handler& operator=(handler&&) = delete;
    ~handler() {
      if (watch_ != nullptr) watch_->let_go();
    }

    allocator_type get_allocator() const noexcept { return {}; }
    void operator()(const std::error_code& /*found_by_the_next_call*/) const noexcept { watch_->fire(condition_); }

   private:
    asio_watch* watch_;
    readiness condition_;
  };

  static unsigned bit(readiness condition) noexcept { return 1U << static_cast<unsigned>(condition); }

  void fire(readiness condition) noexcept {
    if (observer_ == nullptr) return;
    fired_ |= bit(condition);
    if (!linked()) fired_list_.push_back(*this);
  }

  void release() noexcept override {
    observer_ = nullptr;
    unlink();
    descriptor_.release();
    let_go();
  }

  void let_go() noexcept {
    if (--holds_ == 0) delete this;
  }

  stream descriptor_;
  list<asio_watch>& fired_list_;
  descriptor_observer* observer_;
  unsigned holds_ = 1;
  unsigned awaited_ = 0;
  unsigned fired_ = 0;
};

class asio_poller final : public poller {
 public:
  // The first descriptor makes the reactor. Making it here lets it fail here, and not under a shortage later.
  asio_poller() { const asio::posix::stream_descriptor first(context_); }

  void wait(clock::duration limit) override {
    if (limit > clock::duration::zero() && fired_.empty()) {
      context_.run_one_for(std::min<clock::duration>(limit, std::chrono::hours(1)));
    }
    // A wake-up that this clears is not lost: the loop looks for its cause next.
    context_.restart();
    context_.poll();
  }

  void dispatch() noexcept override {
    list<asio_watch> due;
    due.splice(fired_);
    while (asio_watch* watch = due.pop_front()) watch->deliver();
  }

  void submit() noexcept override {}
  void wake() noexcept override { context_.stop(); }

  descriptor_watch::pointer watch(int descriptor, descriptor_observer& observer) override {
    try {
      return descriptor_watch::pointer(new asio_watch(context_, fired_, descriptor, observer));
    } catch (const std::system_error& failure) {
      throw exception(error::from_errno("watch a descriptor", failure.code().value()));
    }
  }

 private:
  list<asio_watch> fired_;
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
