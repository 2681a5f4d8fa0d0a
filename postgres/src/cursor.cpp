#include "postgres/src/cursor.hpp"

#include <atomic>
#include <utility>

#include <xfuture/core/cleanup.hpp>

#include "postgres/src/result_builder.hpp"
#include "postgres/src/waiting.hpp"

namespace xf::postgres::detail {
namespace {

class feed_cursor final : public cursor {
 public:
  feed_cursor(stream_kind kind, std::shared_ptr<feed> in, producer filling) noexcept
      : kind_(kind), in_(std::move(in)), filling_(std::move(filling)) {}
  ~feed_cursor() override { give_up(); }

  bool has_row() const noexcept override { return !waiting_ && !closed_ && next_row_ < result_builder::rows_of(rows_); }

  xfuture<bool> refill() override {
    if (waiting_.exchange(true)) {
      return failed<bool>(error(error_kind::state, "read a stream", "another next() is still pending"));
    }
    return on_a_loop([this] { return fetch(); }).finally([this] { waiting_ = false; });
  }

  xfuture<void> close() override {
    give_up();
    return on_a_loop([this] { return await_end(); });
  }

 private:
  void give_up() noexcept {
    closed_ = true;
    if (kind_ != stream_kind::in_transaction) filling_.cancel();
    in_->shut();
  }

  xfuture<void> await_end() { co_await settle(filling_); }

  xfuture<bool> fetch() {
    // Without a real wait, a reader that never catches up with the server could not be cancelled.
    const result<void> turn = co_await settle(yield());
    if (!turn) co_await stop_because(turn.error());
    result<std::optional<result_set>> next = co_await settle(in_->chunks.receive());
    if (!next) co_await stop_because(next.error());
    if (closed_) co_return false;
    if (next->has_value()) {
      rows_ = **std::move(next);
      next_row_ = 0;
      co_return true;
    }
    in_->shut();
    const std::optional<error> failure = co_await shield(filling_);
    if (failure) failure->raise();
    co_return false;
  }

  xfuture<void> stop_because(error why) {
    if (kind_ != stream_kind::notifications) {
      filling_.cancel();
      in_->shut();
      co_await shield(filling_);
    }
    why.raise();
  }

  const stream_kind kind_;
  const std::shared_ptr<feed> in_;
  const producer filling_;
  std::atomic<bool> waiting_{false};
  std::atomic<bool> closed_{false};
};

}  // namespace

producer produce(xfuture<result_set> work, std::shared_ptr<feed> out) {
  result<result_set> last = co_await settle(std::move(work));
  std::optional<error> failure;
  if (!last) {
    failure = last.error();
  } else if (result_builder::rows_of(*last) != 0) {
    const result<void> taken = co_await settle(out->chunks.send(*std::move(last)));
    if (!taken) failure = error(error_kind::closed, "query", "the stream was closed before its end");
  }
  out->chunks.close();
  co_return failure;
}

std::shared_ptr<cursor> make_cursor(stream_kind kind, std::shared_ptr<feed> in, producer filling) {
  return std::make_shared<feed_cursor>(kind, std::move(in), std::move(filling));
}

}  // namespace xf::postgres::detail
