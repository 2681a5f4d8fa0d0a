#include <xfuture/http/events.hpp>

#include <string>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/semaphore.hpp>
#include <xfuture/core/task.hpp>
#include <xfuture/core/time.hpp>

#include "http/internal/access.hpp"

namespace xf::http {
namespace {

using event_producer = unique_function<xfuture<void>(event_writer)>;

std::string event_text(std::string_view data, const event_fields& fields) {
  std::string text;
  if (!fields.name.empty()) text.append("event: ").append(fields.name).append("\n");
  if (fields.id) text.append("id: ").append(*fields.id).append("\n");
  if (fields.retry) text.append("retry: ").append(std::to_string(fields.retry->count())).append("\n");
  for (;;) {
    const std::size_t end = data.find_first_of("\r\n");
    text.append("data: ").append(data.substr(0, end)).append("\n");
    if (end == std::string_view::npos) return std::move(text.append("\n"));
    data.remove_prefix(end + (data.substr(end, 2) == "\r\n" ? 2 : 1));
  }
}

xfuture<void> produce_events(event_producer& producer, event_writer out, token ending) {
  xfuture<void> running = xf::detail::call_as_future(producer, out);
  const token_callback on_drain(ending, [stop = running.canceller()] { stop.cancel(); });
  const result<void> outcome = co_await settle(std::move(running));
  if (!outcome && !(ending.requested() && outcome.error().is(error_kind::cancelled))) outcome.error().raise();
}

// The heartbeat comes from the reading side, so it never competes with a send, and never queues behind a slow client.
class event_source final : public detail::counted_source {
 public:
  event_source(event_producer producer, const events_options& options)
      : options_(options), sent_(body::from_writer([this, kept = std::move(producer)](body_writer out) mutable {
          return produce_events(kept, xf::detail::access::make<event_writer>(out, draining_),
                                options_.end_on_drain ? draining_ : token());
        })) {}
  ~event_source() override { pending_.cancel(); }

 private:
  xfuture<detail::piece> read() override {
    permit held = reading_.try_lock();
    if (!held) return failed<detail::piece>(detail::overlapping_read());
    if (options_.heartbeat == clock::duration::zero()) return sent_.read();
    if (!pending_.valid()) pending_ = sent_.read();
    if (pending_.done()) return std::move(pending_);
    return event_or_heartbeat(detail::counted<body_source>(this), std::move(held));
  }

  xfuture<detail::piece> event_or_heartbeat(detail::counted<body_source> /*self*/, permit /*held*/) {
    const wait_status waited = co_await xf::wait(pending_, clock::after(options_.heartbeat));
    if (waited == wait_status::cancelled) confirm_cancel();
    if (waited == wait_status::timeout) co_return bytes(":\n\n");
    co_return std::exchange(pending_, {}).get();
  }

  std::optional<std::uint64_t> size() const noexcept override { return std::nullopt; }
  void note_draining(const token& notice) override { draining_ = notice; }
  any_future stop() noexcept override { return detail::access::source_of(sent_)->stop(); }

  const events_options options_;
  token draining_;
  body sent_;
  xfuture<detail::piece> pending_;
  xf::mutex reading_;
};

}  // namespace

xfuture<void> event_writer::send(std::string_view data, const event_fields& fields) const {
  const auto refuse = [](std::string_view fault) {
    return failed<void>(xf::error(error_kind::argument, "send an event", fault));
  };
  const auto breaks_out = [](std::string_view text) {
    return text.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos;
  };
  if (breaks_out(fields.name) || breaks_out(fields.id.value_or(""))) {
    return refuse("its name or its id holds a line break or a NUL");
  }
  if (fields.retry && fields.retry->count() < 0) return refuse("its retry time is negative");
  return out_.write(event_text(data, fields));
}

response events(event_producer producer, const events_options& options) {
  if (!producer) detail::refuse_empty_callable("events");
  if (options.heartbeat < clock::duration::zero()) {
    throw exception(error_kind::argument, "events", "the heartbeat is negative");
  }
  // nginx holds a response back unless the last field tells it not to.
  headers fields{{"Content-Type", "text/event-stream"}, {"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}};
  return {200, std::move(fields), detail::access::adopt(new event_source(std::move(producer), options))};
}

}  // namespace xf::http
