#include <xfuture/api/tracing.hpp>

#include <algorithm>
#include <charconv>
#include <thread>

#include <xfuture/core/loop.hpp>
#include <xfuture/core/thread_pool.hpp>
#include <xfuture/http/trace.hpp>

#include "api/src/tracing/forwarded_state.hpp"
#include "api/src/tracing/span_sender.hpp"

namespace xf::api {
namespace {

// A loop leaves the wait to its blocking pool. Wherever the thread is dropped instead, as in a stop, that joins it.
void join_off_the_loop(std::jthread sender) noexcept {
  if (!has_loop()) return;
  try {
    const local_scope fresh = task_locals().enter();
    static_cast<void>(blocking([held = std::move(sender)]() mutable { held.join(); }));
  } catch (const std::bad_alloc&) {
    return;  // this thread has waited instead
  }
}

// W3C Trace Context asks that so much of it is passed on.
std::optional<detail::forwarded_state> state_in(const http::headers& fields) {
  constexpr std::size_t longest_state = 512;
  if (!fields.contains("tracestate")) return std::nullopt;
  const trace_context caller = trace_context::parse(fields.get("traceparent").value_or(""));
  if (!caller.valid()) return std::nullopt;
  std::string entries;
  for (const std::string_view each : fields.get_all("tracestate")) entries.append(each).append(",");
  const std::size_t end = entries.rfind(',', longest_state);
  if (end == std::string::npos) return std::nullopt;
  return detail::forwarded_state{std::string(caller.trace_id()), entries.substr(0, end)};
}

}  // namespace

/// Owns the sender's thread. Handles and traces keep it alive, so no span ends after the last batch.
class detail::span_exporter final : public span_sink {
 public:
  explicit span_exporter(const tracing_options& options)
      : sender_(std::make_shared<span_sender>(options)),
        least_sampled_(static_cast<std::uint64_t>((1 - options.sample) * 0x1p56)),
        follows_caller_(options.follow_caller),
        thread_([sender = sender_] { sender->run(); }) {}

  // What waited for a flush may drop the last handle on the sender's own thread.
  ~span_exporter() override {
    sender_->queue().close();
    thread_.get_id() == std::this_thread::get_id() ? thread_.detach() : join_off_the_loop(std::move(thread_));
  }

  // The last 56 bits of an id are random, and OpenTelemetry's samplers compare them with a threshold in this way.
  bool samples(std::string_view trace_id, const trace_context& caller) noexcept override {
    if (follows_caller_ && caller.valid()) return caller.sampled();
    const std::string_view digits = trace_id.substr(trace_id.size() - std::min<std::size_t>(trace_id.size(), 14));
    std::uint64_t randomness = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), randomness, 16);
    return randomness >= least_sampled_;
  }

  void take(span_record ended) noexcept override {
    try {
      if (!sender_->queue().add(encode_span(ended))) sender_->note_dropped();
    } catch (const std::exception&) {
      sender_->note_dropped();
    }
  }

  span_queue& queue() noexcept { return sender_->queue(); }

 private:
  const std::shared_ptr<span_sender> sender_;
  const std::uint64_t least_sampled_;
  const bool follows_caller_;
  std::jthread thread_;
};

namespace {

http::middleware request_spans(const std::shared_ptr<detail::span_exporter>& exporter) {
  return [exporter, record = http::request_ids({.spans = exporter})](http::request incoming, http::next rest) {
    exporter->queue().follow(incoming);
    std::optional<detail::forwarded_state> state = state_in(std::as_const(incoming).headers());
    if (!state) return record(std::move(incoming), rest);
    const local_scope scope = detail::state_of_caller.set(std::move(*state));
    return record(std::move(incoming), rest);
  };
}

std::shared_ptr<detail::span_exporter> exporter_for(const tracing_options& options) {
  const auto require = [](bool condition, std::string_view fault) {
    if (!condition) throw exception(error_kind::argument, "tracing", fault);
  };
  require(!options.service.empty(), "the service has no name");
  require(options.sample >= 0 && options.sample <= 1, "sample is not from 0 to 1");
  require(options.max_queued_bytes > 0, "max_queued_bytes is zero");
  require(std::min({options.interval, options.timeout, options.shutdown_timeout}).count() > 0,
          "interval, timeout or shutdown_timeout is not positive");
  return std::make_shared<detail::span_exporter>(options);
}

}  // namespace

tracing::tracing(const tracing_options& options) : tracing(exporter_for(options)) {}

tracing::tracing(const std::shared_ptr<detail::span_exporter>& exporter)
    : http::middleware(request_spans(exporter)), exporter_(exporter) {}

span tracing::start(std::string_view name, span_kind kind, const trace_context& caller) const {
  return {exporter_, name, kind, caller};
}

xfuture<void> tracing::flush() const { return exporter_->queue().flush(); }

}  // namespace xf::api
