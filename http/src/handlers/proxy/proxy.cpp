#include <xfuture/http/proxy.hpp>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/task.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/handlers/proxy/answer.hpp"
#include "http/src/handlers/proxy/forwarding.hpp"
#include "http/src/message/semantics.hpp"
#include "http/src/message/upload_record.hpp"

namespace xf::http {
namespace detail {
namespace {

proxy_options checked(const proxy_options& options) {
  const auto require = [](bool holds, std::string_view otherwise) {
    if (!holds) throw exception(error_kind::argument, "proxy options", otherwise);
  };
  require(!options.upstreams.empty(), "there is no upstream");
  require(options.tunnel_timeout > clock::duration::zero(), "tunnel_timeout is not positive");
  require(options.body_timeout > clock::duration::zero(), "body_timeout is not positive");
  require(options.failure_pause >= clock::duration::zero(), "failure_pause is negative");
  return options;
}

/// False if the request could not be made, the client has left or its own body failed, or a loop is stopping.
bool concerns_upstream(const result<response>& attempt) {
  if (attempt.state() != future_state::failed || this_task::token().requested()) return false;
  return !chosen_status(attempt.error()) && phase_of(attempt.error()) > request_phase::preparing;
}

/// Whether the connection ended, or the next one could not be made, before there was an answer.
bool lost_connection(const xf::error& failure) noexcept {
  return failure.kind() == error_kind::io || failure.kind() == error_kind::closed ||
         phase_of(failure) < request_phase::sending;
}

class reverse_proxy {
 public:
  explicit reverse_proxy(const proxy_options& options) : options_(checked(options)), upstreams_(options) {}

  xfuture<response> serve(request incoming) {
    if (auto own = answer_without_upstream(incoming)) co_return std::move(*own);
    // A stream that announced no data may still send some, and its head alone would be a whole request.
    if (access::source_of(incoming.body()) != nullptr && incoming.body().size() == 0U) co_await incoming.body().read();

    bool may_repeat = is_idempotent(incoming.method());
    std::optional<upload_record> upload;
    body content = forwarded_content(incoming, options_);
    if (upstreams_.size() > 1) {
      account_handle account = content.in_memory() ? account_handle() : access::account_of(incoming);
      upload.emplace(std::move(content), may_repeat ? most_replayed_upload : 0, std::move(account));
    }
    const request_options relaying{.on_head = [&incoming](std::string_view status_line, const headers& fields) {
      pass_interim_on(incoming, status_line, fields);
    }};
    std::vector<const upstream*> tried;
    for (;;) {
      upstream& chosen = upstreams_.choose(tried);
      load_share share = chosen.take_share();
      const std::uint64_t answers_before = chosen.answers.load(std::memory_order_relaxed);
      request outgoing = forwarded_request(incoming, upload ? upload->copy() : std::exchange(content, {}), options_);
      result<response> attempt = co_await settle(chosen.sender(std::move(outgoing), relaying));
      if (attempt) upstreams_.note_success(chosen);
      if (!concerns_upstream(attempt)) {
        co_return relayed_answer(incoming, *std::move(attempt), std::move(share), options_.tunnel_timeout);
      }

      const xf::error failure = attempt.error();
      bool is_news = false;
      if (!is_own_shortage(failure) && lost_connection(failure)) {
        is_news = upstreams_.note_outage(chosen);
      } else if (!is_own_shortage(failure)) {
        upstreams_.note_failed_request(chosen, answers_before);
      }
      tried.push_back(&chosen);
      // Once only, so that a request which kills its server cannot kill them all.
      const bool harmless = never_sent(failure) || (lost_connection(failure) && std::exchange(may_repeat, false));
      if (!harmless || tried.size() == upstreams_.size() || !upload->is_whole()) co_return gateway_failure(failure);
      if (is_news)
        xf::detail::log_without_waiting(log_level::warning, "proxy: trying another upstream", failure.message());
    }
  }

 private:
  const proxy_options options_;
  balancer upstreams_;
};

}  // namespace
}  // namespace detail

handler proxy(const proxy_options& options) {
  return [core = std::make_unique<detail::reverse_proxy>(options)](request incoming) {
    return core->serve(std::move(incoming));
  };
}

}  // namespace xf::http
