#include <memory>
#include <mutex>

#include <xfuture/core/detail/follower.hpp>
#include <xfuture/core/log.hpp>

#include "http/internal/access.hpp"
#include "http/internal/piece_queue.hpp"

namespace xf::http {
namespace detail {

// Joins a producer and a reader, on any threads. The reader's references and the producer's are counted apart, since
// the producer must be cancelled when only its own are left.
class written_body final : public body_source, public xf::detail::pooled, private watch {
 public:
  written_body(unique_function<xfuture<void>(body_writer)> producer, std::optional<std::uint64_t> size) noexcept
      : watch([](watch& self) noexcept { static_cast<written_body&>(self).producer_ended(); },
              [](watch& self) noexcept { detail::release(static_cast<written_body&>(self)); }),
        producer_(std::move(producer)),
        left_(size) {}

  xfuture<void> write(bytes data) {
    std::unique_lock guard(mutex_);
    if (ending_ != ending::not_yet) return refuse_write(guard);
    if (writer_ != nullptr) {
      return failed<void>(xf::error(error_kind::state, "write a body", "the write before this one has not ended"));
    }
    const bool goes_at_once = reader_ != nullptr && !data.empty();
    const bool must_wait = !goes_at_once && unread_.size() + data.size() > most_unread;
    auto blocked = must_wait ? std::make_unique<waiter<void>>(*this, writer_) : nullptr;
    xfuture<void> future = must_wait ? xfuture<void>() : resolved();
    unread_.append(std::move(data));
    if (must_wait) return blocked.release()->wait(guard);
    serve_reader(guard);
    return future;
  }

  void set_trailers(headers trailers) {
    const std::lock_guard guard(mutex_);
    trailers_ = std::move(trailers);
  }

  void end(std::optional<xf::error> failure) noexcept {
    std::unique_lock guard(mutex_);
    if (ending_ != ending::not_yet) return;
    ending_ = failure ? ending::broken : ending::whole;
    failure_ = failure;
    serve_reader(guard);
  }

  xf::detail::use_count references;

 private:
  static constexpr std::size_t most_unread = std::size_t{32} * 1024;

  enum class ending : std::uint8_t { not_yet, whole, broken, abandoned };

  // Whoever takes it out of its place, under the lock, reports to it.
  template <class T>
  struct waiter : xf::detail::pooled {
    using owner = std::conditional_t<std::is_void_v<T>, written_body, body_source>;

    waiter(written_body& waited_on, waiter*& its_place) : body(&waited_on), place(its_place) {}

    xfuture<T> wait(std::unique_lock<std::mutex>& guard) noexcept {
      xfuture<T> future = out.future();
      place = this;
      guard.unlock();
      out.on_cancel([this] {
        std::unique_lock hook_guard(static_cast<written_body&>(*body).mutex_);
        if (place != this) return;
        place = nullptr;
        hook_guard.unlock();
        out.cancel();
      });
      out.ready();
      return future;
    }

    static std::string describe() { return std::is_void_v<T> ? "write a body" : "read a body"; }

    bridge<T> out{this};
    counted<owner> body;
    waiter*& place;
  };

  void add_reference() noexcept override { readers_.add(); }
  void drop_reference() noexcept override {
    if (!readers_.drop()) return;
    static_cast<void>(stop());
    detail::release(*this);
  }

  xfuture<piece> read() override {
    if (!std::exchange(started_, true)) start_producer();
    std::unique_lock guard(mutex_);
    if (reader_ != nullptr) return failed<piece>(overlapping_read());
    auto* reading = new waiter<piece>(*this, reader_);
    xfuture<piece> future = reading->wait(guard);
    guard.lock();
    serve_reader(guard);
    return future;
  }

  std::optional<std::uint64_t> size() const noexcept override {
    const std::lock_guard guard(mutex_);
    return left_;
  }

  headers trailers() const override {
    const std::lock_guard guard(mutex_);
    return ending_ == ending::whole && unread_.empty() ? trailers_ : headers();
  }

  any_future stop() noexcept override {
    std::unique_lock guard(mutex_);
    if (ending_ == ending::not_yet) ending_ = ending::abandoned;
    waiter<void>* const blocked = std::exchange(writer_, nullptr);
    guard.unlock();
    production_.cancel();
    if (blocked != nullptr) blocked->out.cancel();
    return production_;
  }

  void start_producer() noexcept {
    const local_scope inherited = locals.enter();
    try {
      production_ = xf::detail::call_and_keep(std::move(producer_),
                                              xf::detail::access::make<body_writer>(counted<written_body>(this)));
    } catch (...) {
      return end(xf::detail::current_error());
    }
    xf::detail::access::state_of(production_)->set_supervisor(xf::detail::this_thread.loop);
    references.add();
    if (production_.add_watch(*this) == watch_status::pending) return;
    producer_ended();
    detail::release(*this);
  }

  void producer_ended() noexcept {
    if (production_.state() == future_state::resolved) return end(std::nullopt);
    const xf::error failure = xf::detail::access::state_of(production_)->read_error();
    std::unique_lock guard(mutex_);
    const bool nobody_will_read = ending_ == ending::abandoned;
    guard.unlock();
    if (nobody_will_read && production_.state() == future_state::failed && !failure.is(error_kind::cancelled)) {
      const local_scope for_the_log = locals.enter();
      xf::detail::log_without_waiting(log_level::error, "a body's producer failed", failure.message());
    }
    end(failure);
  }

  xfuture<void> refuse_write(std::unique_lock<std::mutex>& guard) {
    const bool abandoned = ending_ == ending::abandoned;
    guard.unlock();
    if (!abandoned) return failed<void>(xf::error(error_kind::state, "write a body", "it has already ended"));
    auto [promise, future] = make_promise<void>();
    promise.cancel();
    return future;
  }

  void serve_reader(std::unique_lock<std::mutex>& guard) noexcept {
    if (reader_ == nullptr || (unread_.empty() && ending_ == ending::not_yet)) return;
    waiter<piece>* const reading = std::exchange(reader_, nullptr);
    bytes taken = unread_.take();
    if (left_) *left_ -= std::min<std::uint64_t>(*left_, taken.size());
    waiter<void>* const blocked = unread_.empty() ? std::exchange(writer_, nullptr) : nullptr;
    const std::optional<xf::error> failure = ending_ == ending::abandoned ? xf::error::closed() : failure_;
    guard.unlock();
    if (!taken.empty()) {
      reading->out.resolve(std::move(taken));
    } else if (failure) {
      reading->out.fail(*failure);
    } else {
      reading->out.resolve();
    }
    if (blocked != nullptr) blocked->out.resolve();
  }

  xf::detail::use_count readers_;
  unique_function<xfuture<void>(body_writer)> producer_;
  xfuture<void> production_;
  bool started_ = false;

  mutable std::mutex mutex_;
  piece_queue unread_;
  std::optional<std::uint64_t> left_;
  headers trailers_;
  std::optional<xf::error> failure_;
  waiter<piece>* reader_ = nullptr;
  waiter<void>* writer_ = nullptr;
  ending ending_ = ending::not_yet;
};

void retain(written_body& source) noexcept { source.references.add(); }

void release(written_body& source) noexcept {
  if (source.references.drop()) delete &source;
}

}  // namespace detail

body body::from_writer(unique_function<xfuture<void>(body_writer)> producer, std::optional<std::uint64_t> size) {
  if (!producer) detail::refuse_empty_callable("body::from_writer");
  return detail::access::adopt(new detail::written_body(std::move(producer), size));
}

xfuture<void> body_writer::write(bytes data) const { return core_->write(std::move(data)); }

void body_writer::set_trailers(headers trailers) const { core_->set_trailers(std::move(trailers)); }

void body_writer::abort() const noexcept {
  core_->end(xf::error(error_kind::closed, "read a body", "its producer aborted it"));
}

}  // namespace xf::http
