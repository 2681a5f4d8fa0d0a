#include "http/src/client/call_settings.hpp"

namespace xf::http::detail {
namespace {

constexpr clock::duration usual_buffered_timeout = std::chrono::minutes(5);

}  // namespace

call_settings::call_settings(const client_options& usual, const request_options& own, bool reads_all)
    : head_timeout(own.head_timeout.value_or(usual.head_timeout)),
      body_timeout(own.body_timeout.value_or(usual.body_timeout)),
      max_buffered_body(own.max_buffered_body.value_or(usual.max_buffered_body)),
      max_redirects(own.max_redirects.value_or(usual.max_redirects)),
      on_head(own.on_head),
      buffered(reads_all) {
  if (head_timeout <= clock::duration::zero() || body_timeout <= clock::duration::zero()) {
    throw exception(error_kind::argument, "request options", "head_timeout or body_timeout is not positive");
  }
  const std::optional<clock::duration> timeout = own.timeout ? own.timeout : usual.timeout;
  if (timeout && *timeout <= clock::duration::zero())
    throw exception(error_kind::timeout, "", "the deadline has already passed");
  if (timeout || buffered) deadline = clock::after(timeout.value_or(usual_buffered_timeout));
}

}  // namespace xf::http::detail
