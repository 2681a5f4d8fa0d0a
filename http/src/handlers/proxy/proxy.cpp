#include <xfuture/http/proxy.hpp>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/task.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/balancing/health_checker.hpp"
#include "http/src/handlers/proxy/affinity.hpp"
#include "http/src/handlers/proxy/answer.hpp"
#include "http/src/handlers/proxy/forwarding.hpp"
#include "http/src/handlers/proxy/sub_path.hpp"
#include "http/src/handlers/router/folder_redirect.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/semantics.hpp"
#include "http/src/message/upload_record.hpp"

namespace xf::http {
namespace detail {
namespace {

constexpr std::size_t most_idle_upstream_connections = 1024;

proxy_options checked(const proxy_options& options) {
  const auto require = [](bool holds, std::string_view otherwise) {
    if (!holds) throw exception(error_kind::argument, "proxy options", otherwise);
  };
  require(options.tunnel_timeout > clock::duration::zero(), "tunnel_timeout is not positive");
  require(options.body_timeout > clock::duration::zero(), "body_timeout is not positive");
  require(options.failure_pause >= clock::duration::zero(), "failure_pause is negative");
  require(options.cookie.empty() || options.balance == balancing::cookie_hash, "cookie is only for cookie_hash");
  require(options.cookie.empty() || is_token(options.cookie), "cookie is not a cookie's name");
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

/// The statuses by which a server, or a gateway in front of it, says that it cannot serve.
bool tells_of_an_outage(int status) noexcept { return status >= 502 && status <= 504; }

client sender_for(const upstream& member, const proxy_options& options) {
  client_options made{.base_url = member.target->base_url,
                      .tls = options.tls,
                      .resolver = member.resolver,
                      .proxy = "",
                      .connect_timeout = options.connect_timeout,
                      .write_timeout = options.body_timeout,
                      .head_timeout = options.head_timeout,
                      .body_timeout = options.body_timeout,
                      .idle_timeout = options.idle_timeout,
                      .max_connections = options.max_connections,
                      .max_idle = most_idle_upstream_connections,
                      .http2 = options.http2,
                      .raw = true};
  if (const std::string& place = member.target->place; place.starts_with("unix:") && member.target->name.empty()) {
    made.dial = [path = net::address::parse(place)](std::string_view /*where*/, const net::dial_options& dialling) {
      return net::dial(path, dialling);
    };
  }
  return client(made);
}

std::shared_ptr<health_checker> upstreams_of(const proxy_options& given, const health_checker* earlier) {
  proxy_options options = checked(given);
  if (!options.tls) options.tls.emplace();
  return std::make_shared<health_checker>(
      balancer_options{
          read_targets("proxy options", options.upstreams, options.backups, options.weights, upstream_target::of_url),
          options.balance, options.failure_pause, options.resolver, options.health.has_value(),
          [options](const upstream& member) { return sender_for(member, options); }},
      checker_options{options.name, options.health, options.metrics, options.tls, options.http2}, earlier);
}

class proxy_core {
 public:
  proxy_core(proxy_options options, std::shared_ptr<balancer> upstreams) noexcept
      : options_(std::move(options)), upstreams_(std::move(upstreams)) {}

  xfuture<response> serve(request incoming) {
    if (auto own = answer_without_upstream(incoming, options_)) co_return std::move(*own);
    // A stream that announced no data may still send some, and its head alone would be a whole request.
    if (access::source_of(incoming.body()) != nullptr && incoming.body().size() == 0U) co_await incoming.body().read();

    const std::shared_ptr<const roster> all = upstreams_->current();
    const affinity tie(incoming, options_);
    bool may_repeat = is_idempotent(incoming.method());
    std::optional<upload_record> upload;
    body content = forwarded_content(incoming, options_);
    if (all->size() > 1) {
      account_handle account = content.in_memory() ? account_handle() : access::account_of(incoming);
      upload.emplace(std::move(content), may_repeat ? most_replayed_upload : 0, std::move(account));
    }
    const request_options relaying{.on_head = [&incoming](std::string_view status_line, const headers& fields) {
      pass_interim_on(incoming, status_line, fields);
    }};
    std::vector<const upstream*> tried;
    for (;;) {
      const upstream& chosen = upstreams_->choose(*all, tried, tie.hash());
      if (lacks_slash(incoming, chosen, options_)) co_return redirect_into_folder(split_target(incoming.target()));
      load_share share = upstreams_->take_share(chosen);
      const std::uint64_t answers_before = chosen.state->answers.load(std::memory_order_relaxed);
      request outgoing = forwarded_request(incoming, upload ? upload->copy() : std::exchange(content, {}), options_);
      result<response> attempt = co_await settle((*chosen.sender)(std::move(outgoing), relaying));
      if (!concerns_upstream(attempt)) {
        if (attempt) note_answer(*all, chosen, attempt->status(), answers_before);
        response answer = relayed_answer(incoming, *std::move(attempt), std::move(share), options_.tunnel_timeout);
        if (options_.rewrite_location || options_.rewrite_cookie_path) {
          rewrite_paths(answer.headers(), incoming, chosen, options_);
        }
        tie.mark(answer, incoming);
        co_return answer;
      }

      const xf::error failure = attempt.error();
      const bool is_news = note_failure(*all, chosen, failure, answers_before);
      tried.push_back(&chosen);
      // Once only, so that a request which kills its server cannot kill them all.
      const bool harmless = never_sent(failure) || (lost_connection(failure) && std::exchange(may_repeat, false));
      if (!harmless || tried.size() == all->size() || !upload->is_whole()) co_return gateway_failure(failure);
      if (is_news)
        xf::detail::log_without_waiting(log_level::warning, "proxy: trying another upstream", failure.message());
    }
  }

 private:
  void note_answer(const roster& all, const upstream& chosen, int status, std::uint64_t answers_before) const {
    if (!tells_of_an_outage(status)) return balancer::note_success(all, chosen);
    if (!upstreams_->note_failed_request(all, chosen, answers_before)) return;
    log_warning("proxy: an upstream is paused for its answers", {{"upstream", chosen.title()}, {"status", status}});
  }

  /// Returns whether it is the news of an outage.
  bool note_failure(const roster& all, const upstream& chosen, const xf::error& failure,
                    std::uint64_t answers_before) const noexcept {
    if (is_own_shortage(failure)) return false;
    if (lost_connection(failure)) return upstreams_->note_outage(chosen);
    upstreams_->note_failed_request(all, chosen, answers_before);
    return false;
  }

  const proxy_options options_;
  const std::shared_ptr<balancer> upstreams_;
};

handler proxy_over(const proxy_options& options, const health_checker& checker) {
  return [core = std::make_unique<proxy_core>(options, checker.upstreams())](request incoming) {
    return core->serve(std::move(incoming));
  };
}

}  // namespace
}  // namespace detail

handler proxy(const proxy_options& options) {
  if (options.health) {
    throw exception(error_kind::argument, "proxy options",
                    "health needs something to run the checks: make an http::reverse_proxy, and run its checks()");
  }
  return detail::proxy_over(options, *detail::upstreams_of(options, nullptr));
}

reverse_proxy::reverse_proxy(const proxy_options& options)
    : reverse_proxy(options, detail::upstreams_of(options, nullptr)) {}

reverse_proxy::reverse_proxy(const proxy_options& options, const reverse_proxy& earlier)
    : reverse_proxy(options, detail::upstreams_of(options, earlier.checker_.get())) {}

reverse_proxy::reverse_proxy(const proxy_options& options, const std::shared_ptr<detail::health_checker>& checker)
    : handler(detail::proxy_over(options, *checker)), checker_(checker) {}

background_work reverse_proxy::checks() const {
  return background(
      [checker = checker_] { return detail::health_checker::run(checker, detail::check_rounds::until_cancelled); },
      "health checks");
}

xfuture<void> reverse_proxy::check_now() const {
  return detail::health_checker::run(checker_, detail::check_rounds::one);
}

}  // namespace xf::http
