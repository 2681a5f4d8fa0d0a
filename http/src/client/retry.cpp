#include <xfuture/http/retry.hpp>

#include <algorithm>

#include <xfuture/core.hpp>
#include <xfuture/http/destination.hpp>

#include "http/internal/access.hpp"
#include "http/internal/middleware_notes.hpp"
#include "http/internal/random.hpp"
#include "http/src/client/call_settings.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/loose_date.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http {
namespace {

request duplicate_of(const request& original) {
  request copy = detail::access::new_request();
  detail::request_data& data = detail::access::data_of(copy);
  data.copy_context(detail::access::data_of(original));
  data.fields = original.headers();
  data.content = detail::access::copy_of(original.body());
  if (const auto* settings = original.find<detail::call_settings>()) copy.set(*settings);
  if (const auto* server = original.find<destination>()) copy.set(*server);
  detail::copy_middleware_notes(original, copy);
  return copy;
}

bool may_pass(const xf::error& failure) noexcept {
  const error_kind kind = failure.kind();
  return kind == error_kind::io || kind == error_kind::closed || kind == error_kind::again ||
         kind == error_kind::timeout;
}

// Clients that failed together should not come back together.
clock::duration with_jitter(clock::duration longest) {
  const auto choices = static_cast<std::uint64_t>(longest.count() / 2) + 1;
  return longest - clock::duration(detail::random_value<std::uint64_t>() % choices);
}

std::chrono::seconds asked_wait(const response& answer) noexcept {
  const std::string_view text = answer.header("retry-after").value_or("");
  if (const std::optional<std::uint64_t> count = detail::parse_decimal(text)) return std::chrono::seconds(*count);
  return std::max(detail::time_until(text).value_or(std::chrono::seconds(0)), std::chrono::seconds(0));
}

// Nothing if the outcome stands.
std::optional<clock::duration> wait_after(const result<response>& outcome, bool repeatable, clock::duration back_off,
                                          const retry_options& options) {
  if (!outcome) {
    const bool again = outcome.state() == future_state::failed && may_pass(outcome.error()) &&
                       (repeatable || never_sent(outcome.error()));
    return again ? std::optional(with_jitter(back_off)) : std::nullopt;
  }
  if (!repeatable || std::ranges::count(options.statuses, outcome.value().status()) == 0) return std::nullopt;
  const std::chrono::seconds asked = asked_wait(outcome.value());
  if (asked > std::chrono::floor<std::chrono::seconds>(options.max_delay)) return std::nullopt;
  return std::max<clock::duration>(asked, with_jitter(back_off));
}

xfuture<response> with_retries(request outgoing, next rest, retry_options options) {
  const bool repeatable =
      options.any_method || detail::is_idempotent(outgoing.method()) || outgoing.headers().contains("idempotency-key");
  const auto* const settings = outgoing.find<detail::call_settings>();
  const clock::time_point deadline = settings != nullptr ? settings->deadline : clock::never;
  clock::duration back_off = std::min(options.first_delay, options.max_delay);
  for (std::size_t attempt = 1; attempt < options.attempts; ++attempt) {
    request spare = duplicate_of(outgoing);
    std::optional<clock::duration> pause;
    {
      xfuture<response> sent = rest(std::exchange(outgoing, std::move(spare)));
      result<response> outcome = co_await xf::settle(std::move(sent));
      pause = wait_after(outcome, repeatable, back_off, options);
      if (!pause || clock::after(*pause) >= deadline) co_return std::move(outcome).value();
    }
    co_await xf::sleep(*pause);
    back_off += std::min(back_off, options.max_delay - back_off);
  }
  co_return co_await rest(std::move(outgoing));
}

}  // namespace

middleware retry(retry_options options) {
  if (options.attempts == 0 || std::min(options.first_delay, options.max_delay) < clock::duration::zero()) {
    throw exception(error_kind::argument, "retry options", "attempts is zero, or a delay is negative");
  }
  return [options = std::move(options)](request outgoing, next rest) {
    if (detail::access::source_of(outgoing.body()) != nullptr) return rest(std::move(outgoing));
    return with_retries(std::move(outgoing), rest, options);
  };
}

}  // namespace xf::http
