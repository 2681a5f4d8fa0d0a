#include "http/src/handlers/router/error_hooks.hpp"

#include <xfuture/http/error.hpp>

#include "http/internal/status_error.hpp"
#include "http/src/handlers/router/kept_reply.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

/// The hooks that a request has passed: a list, with the innermost first.
struct error_scope final : shared_code, xf::detail::pooled {
  error_scope(error_hooks& hooks, counted<shared_code> above) noexcept : own(&hooks), outer(std::move(above)) {}

  static const error_scope* of(const counted<shared_code>& scope) noexcept {
    return static_cast<const error_scope*>(scope.get());
  }

  counted<error_hooks> own;
  counted<shared_code> outer;
};

/// Shows a pinned request to a hook. It is not the request's owner, so its end must leave the body alone.
struct shown_request {
  explicit shown_request(request_data& data) noexcept : view(access::borrow(data)) {}
  ~shown_request() { access::give_back(view); }

  request view;
};

// Nothing if it was not made of an error, or if middleware has since made something else of it.
std::optional<xf::error> error_behind(const response& answer) {
  const bool is_unchanged = access::is_plain_error(answer) && !access::was_reviewed(answer) && answer.status() >= 400 &&
                            answer.status() <= 599 && answer.body().in_memory() && !answer.header("content-encoding") &&
                            answer.header("content-type").value_or("").starts_with("text/plain");
  if (!is_unchanged) return std::nullopt;
  std::string_view message = answer.text();
  if (message.ends_with('\n')) message.remove_suffix(1);
  return http::error(answer.status(), message).exception::error();
}

// Its callbacks, and fields such as Allow, WWW-Authenticate and Retry-After.
void inherit(response& heir, response& from) {
  const headers own = heir.headers();
  for (const auto [name, value] : from.headers()) {
    const bool describes_body = equals_ignoring_case(name, "content-type") ||
                                equals_ignoring_case(name, "content-length") || equals_ignoring_case(name, "etag");
    const bool adds_up = equals_ignoring_case(name, "set-cookie") || equals_ignoring_case(name, "vary");
    if (!describes_body && (adds_up || !own.contains(name))) heir.headers().add(name, value);
  }
  if (access::hooks_of(from).empty()) return;
  heir.on_finished(
      [earlier = std::move(access::hooks_of(from))](const send_report& sent) mutable { earlier.run(sent); });
}

}  // namespace

void enter_error_scope(request_data& data, error_hooks& hooks) {
  data.error_scope = counted<shared_code>::adopt(new error_scope(hooks, data.error_scope));
}

std::string asked_request::request_line() const {
  return std::string(data_->method).append(" ").append(data_->raw_path);
}

response asked_request::answer_to(const xf::error& failure) const {
  if (!has_hooks()) return answer_for(failure, request_line());
  response answer = ask_hooks(failure);
  if (answer.status() / 100 != 4) log_unless_clients_fault(failure, request_line());
  access::mark_reviewed(answer);
  return answer;
}

void asked_request::rewrite(response& answer) const {
  if (const std::optional<xf::error> failure = error_behind(answer)) {
    response fresh = ask_hooks(*failure);
    inherit(fresh, answer);
    answer = std::move(fresh);
  }
  access::mark_reviewed(answer);
}

response asked_request::ask_hooks(xf::error failure) const {
  const shown_request shown(*data_);
  std::optional<response> replaced;  // the latest error that a hook has returned
  const auto as_heir = [&](response given) {
    if (replaced) inherit(given, *replaced);
    return given;
  };
  // An error that a hook returns or throws takes the failure's place.
  const auto ask = [&](error_hooks& owner, const error_function& hook) -> std::optional<response> {
    try {
      std::optional<response> given = hook(failure, shown.view);
      if (!given) return std::nullopt;
      const std::optional<xf::error> instead = error_behind(*given);
      if (!instead) return kept_with(owner, as_heir(std::move(*given)));
      failure = *instead;
      replaced = as_heir(std::move(*given));
    } catch (...) {
      const xf::error thrown = xf::detail::current_error();
      if (thrown.message() == failure.message()) return std::nullopt;
      log_unless_clients_fault(thrown, "the error hook for " + request_line());
      failure = thrown;
    }
    return std::nullopt;
  };

  for (const auto stage : {&error_hooks::on_error, &error_hooks::format}) {
    for (const error_scope* scope = error_scope::of(scope_); scope != nullptr; scope = error_scope::of(scope->outer)) {
      const error_function& hook = (*scope->own).*stage;
      if (!hook) continue;
      if (std::optional<response> given = ask(*scope->own, hook)) return std::move(*given);
    }
  }
  return as_heir(plain_answer(status_of(failure), message_of(failure)));
}

}  // namespace xf::http::detail
