#include <xfuture/http/forward_auth.hpp>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/task.hpp>
#include <xfuture/core/time.hpp>
#include <xfuture/http/auth.hpp>
#include <xfuture/http/origin.hpp>
#include <xfuture/http/proxy.hpp>

#include "http/internal/status_error.hpp"
#include "http/internal/url.hpp"
#include "http/src/handlers/middleware/own_fields.hpp"
#include "http/src/handlers/middleware/placeholders.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "http/src/handlers/router/host_name.hpp"
#include "http/src/message/known_fields.hpp"
#include "parts.hpp"
#include "recycled_slot.hpp"

namespace xf::http {
namespace {

// The body of a 2xx is read only so that its connection can be used again.
constexpr std::size_t most_read_of_consent = std::size_t{64} * 1024;
constexpr clock::duration time_to_read_consent = std::chrono::milliseconds(250);
constexpr std::size_t longest_asked_host = 260;  // a name in DNS, and a port

// What a service could take for this server's word, what concerns the body, and what would have it answer with a 304.
bool is_withheld_from_service(std::string_view name) noexcept {
  constexpr auto starts = std::to_array<std::string_view>({"x-forwarded-", "x-original-", "x-rewrite-url", "if-"});
  constexpr auto names = std::to_array<std::string_view>({"content-length", "expect", "range", "trailer", "upgrade"});
  return std::ranges::any_of(starts, [&](auto start) { return detail::reads_as_starting_with(name, start); }) ||
         std::ranges::any_of(names, [&](auto whole) { return detail::equals_ignoring_case(name, whole); });
}

bool names_the_user(std::string_view name) noexcept {
  const std::string_view last = name.substr(name.rfind('-') + 1);
  return detail::equals_ignoring_case(last, "user") || detail::equals_ignoring_case(last, "username");
}

detail::url url_of_service(const forward_auth_options& options) {
  detail::require_option(options.timeout > clock::duration::zero(), "forward_auth", "the timeout is not positive");
  detail::url parsed = detail::url::parse(options.url);
  detail::require_option(parsed.credentials().empty(), "forward_auth",
                         "the URL has a user, but Authorization is the client's to send");
  static_cast<void>(request("GET", parsed.target()));  // refuses a malformed escape
  return parsed;
}

handler proxy_to_service(const detail::url& where, const forward_auth_options& options) {
  proxy_options made;
  made.upstreams.emplace_back(where.origin());
  made.rewrite_host = true;
  made.tls = options.tls;
  made.connect_timeout = made.head_timeout = options.timeout;
  return proxy(made);
}

// A service renews a session in this way, and may have made the old one void. So a failure's response gets them too.
xfuture<response> answer_with_cookies(request incoming, const next& rest, headers cookies) {
  return detail::as_future(detail::call_with_steps(incoming, [&](detail::reply_steps& steps) {
    steps.add([all = std::move(cookies)](response& answer) mutable {
      // The route's own come last, and so win, as a logout's must.
      for (const field each : std::as_const(answer).headers()) all.add(each.name, each.value);
      all.set("Cache-Control", "no-store");
      answer.headers() = std::move(all);
    });
    return detail::reply(rest(std::move(incoming)));
  }));
}

class auth_service {
 public:
  explicit auth_service(const forward_auth_options& options)
      : where_(url_of_service(options)),
        sender_(proxy_to_service(where_, options)),
        copied_(options.copy_headers),
        user_header_(options.user_header),
        timeout_(options.timeout) {
    for (const std::string& name : copied_) {
      detail::require_changeable(name, "forward_auth");
      detail::require_option(!copied_names_.contains(name), "forward_auth", name + " is copied twice");
      copied_names_.add(name);
      if (user_header_.empty() && names_the_user(name)) user_header_ = name;
      // A service may take these from the client, and give others in their place.
      const bool is_credential = detail::is_word(name, "authorization") || detail::is_word(name, "cookie");
      if (!is_credential) never_sent_.add(name);
    }
    if (!user_header_.empty()) {
      headers().add(user_header_, "");  // refuses a name that cannot be sent
      never_sent_.add(user_header_);
    }
    for (const char* name : {"X-Forwarded-Method", "X-Forwarded-Uri"}) told_.add(name);
  }

  xfuture<response> guard(request incoming, next rest) const {
    const detail::host_name host(incoming.host());
    if (host.is_ambiguous() || incoming.host().size() > longest_asked_host) co_return detail::ambiguous_host();
    result<response> verdict = co_await settle(xf::timeout(sender_(question_about(incoming, host)), timeout_));
    if (this_task::token().requested()) xf::confirm_cancel();
    if (!verdict) xf::detail::log_without_waiting(log_level::warning, "forward_auth", verdict.error().message());
    if (!verdict || detail::access::is_plain_error(*verdict)) co_return detail::plain_answer(502);
    response answer = *std::move(verdict);
    if (answer.status() / 100 != 2) co_return answer;

    admit_with(incoming, answer.headers());
    headers cookies;
    for (const std::string_view each : answer.headers().get_all("set-cookie")) cookies.add("Set-Cookie", each);
    if (!answer.body().in_memory()) {
      co_await settle(xf::timeout(answer.body().read_all(most_read_of_consent), time_to_read_consent));
      if (this_task::token().requested()) xf::confirm_cancel();
    }
    answer = response();
    if (cookies.empty()) co_return co_await rest(std::move(incoming));
    co_return co_await answer_with_cookies(std::move(incoming), rest, std::move(cookies));
  }

 private:
  request question_about(const request& incoming, const detail::host_name& host) const {
    request question("GET", where_.target());
    for (const field each : incoming.headers()) {
      if (is_withheld_from_service(each.name) || never_sent_.contains(each.name)) continue;
      question.headers().add(each.name, each.value);
    }
    xf::detail::byte_buffer target;
    detail::append_placeholder(target, detail::placeholder::target, incoming);
    xf::detail::byte_buffer lines;
    detail::append_line(lines, "X-Forwarded-Method", incoming.method());
    detail::append_line(lines, "X-Forwarded-Uri", target.view());
    detail::replace_fields(question, told_, lines.view());

    // The proxy writes the other three from this. The host is the one that has chosen the route.
    origin& began = detail::recycled_slot<origin>::set_in(question);
    began.client = detail::client_of(incoming);
    began.secure = detail::is_secure(incoming);
    began.host.assign(host.text()).append(detail::port_part(incoming.host()));
    detail::access::data_of(question).account = detail::access::data_of(incoming).account;
    return question;
  }

  void admit_with(request& incoming, const headers& consent) const {
    xf::detail::byte_buffer lines;
    for (const std::string& name : copied_) {
      for (const field each : consent) {
        if (detail::equals_ignoring_case(each.name, name)) detail::append_line(lines, name, each.value);
      }
    }
    detail::replace_fields(incoming, copied_names_, lines.view());
    const std::string_view user = user_header_.empty() ? "" : consent.get(user_header_).value_or("");
    if (!user.empty()) detail::recycled_slot<principal>::set_in(incoming).name = user;
  }

  detail::url where_;
  handler sender_;
  std::vector<std::string> copied_;
  std::string user_header_;
  clock::duration timeout_;
  detail::field_names copied_names_;
  detail::field_names never_sent_;
  detail::field_names told_;
};

}  // namespace

middleware forward_auth(const forward_auth_options& options) {
  return [service = std::make_shared<const auth_service>(options)](request incoming, const next& rest) {
    return service->guard(std::move(incoming), rest);
  };
}

}  // namespace xf::http
