#include "api/src/tracing/span_sender.hpp"

#include <algorithm>

#include <xfuture/core/combinators.hpp>
#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/loop.hpp>
#include <xfuture/core/time.hpp>
#include <xfuture/http/retry.hpp>

namespace xf::api::detail {
namespace {

std::string traces_url(std::string endpoint) {
  try {
    if (http::resolve_url(endpoint, "") != http::resolve_url(endpoint, "/")) return endpoint;
  } catch (const exception& refusal) {
    error(error_kind::argument, "tracing", "the endpoint", refusal.error()).raise();
  }
  if (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint + "/v1/traces";
}

// OTLP has a batch sent again after just the statuses that `retry` knows. The timeout ends the attempts.
http::client collector_client(const tracing_options& options) {
  constexpr std::size_t largest_answer = std::size_t{64} * 1024;
  http::headers fields = options.headers;
  fields.set("Content-Type", "application/json");
  const http::client plain({.headers = std::move(fields),
                            .tls = options.tls,
                            .timeout = options.timeout,
                            .max_buffered_body = largest_answer,
                            .max_redirects = 0});
  return plain.with(http::retry({.attempts = 100, .any_method = true}));
}

}  // namespace

span_sender::span_sender(const tracing_options& options)
    : queue_(options.max_queued_bytes),
      envelope_(options),
      url_(traces_url(options.endpoint)),
      client_(collector_client(options)),
      interval_(options.interval),
      shutdown_timeout_(options.shutdown_timeout) {
  if (!options.metrics) return;
  const counter spans = options.metrics->counter("xfuture_spans_total", "Recorded spans, by their fate.", {"outcome"});
  sent_ = spans.with("sent");
  dropped_ = spans.with("dropped");
  failed_ = spans.with("failed");
}

void span_sender::note_dropped() noexcept {
  unreported_drops_.fetch_add(1, std::memory_order_relaxed);
  dropped_.add();
}

void span_sender::run() noexcept {
  try {
    const loop own;
    const xfuture<void> sending = own.spawn([this] { return send_batches(); }, {.name = "send spans"});
    any(sending, queue_.closed()).get();
    if (sending.wait_for(shutdown_timeout_) == wait_status::ok) sending.get();
  } catch (const std::exception& failure) {
    log_error("spans can no longer be sent", {{"error", failure.what()}});
  }
  queue_.close();
  while (const std::shared_ptr<span_batch> left = queue_.oldest()) {
    note_failed(left->count, "the collector had not taken them when tracing ended");
    queue_.finish_oldest();
  }
  report_losses(true);
}

xfuture<void> span_sender::send_batches() {
  for (;;) {
    co_await queue_.news();
    const std::shared_ptr<span_batch> batch = queue_.oldest();
    if (batch == nullptr) co_return;
    co_await settle(xf::timeout(batch->sealed.wait(), interval_));
    queue_.seal_oldest();
    co_await send(*batch);
    report_losses(false);
    queue_.finish_oldest();
  }
}

// Only a cancellation ends it without an account of the batch.
xfuture<void> span_sender::send(const span_batch& batch) {
  const result<http::response> answer = co_await settle(client_.post(url_, envelope_.around(batch.spans)));
  if (this_task::token().requested() && !answer) confirm_cancel();
  if (!answer) co_return note_failed(batch.count, answer.error().message());
  if (answer->status() / 100 != 2) {
    co_return note_failed(batch.count, "the collector answered " + std::to_string(answer->status()));
  }
  const otlp_rejection rejection = rejection_in(answer->text());
  const std::size_t rejected = std::min(rejection.spans, batch.count);
  if (rejected != 0) note_failed(rejected, "the collector rejected them: " + rejection.reason);
  sent_.add(static_cast<double>(batch.count - rejected));
}

void span_sender::note_failed(std::size_t count, std::string_view reason) {
  failed_.add(static_cast<double>(count));
  unreported_failures_ += count;
  last_failure_ = reason;
}

void span_sender::report_losses(bool is_last) {
  if (!is_last && clock::now() < next_report_) return;
  const std::size_t drops = unreported_drops_.exchange(0, std::memory_order_relaxed);
  const std::size_t failures = std::exchange(unreported_failures_, 0);
  if (drops != 0) log_warning("spans were lost", {{"count", drops}, {"cause", "their queue was full"}});
  if (failures != 0) log_warning("spans were lost", {{"count", failures}, {"cause", last_failure_}});
  if (drops + failures != 0) next_report_ = clock::after(std::chrono::seconds(10));
}

}  // namespace xf::api::detail
