#include <xfuture/http/response.hpp>

#include <array>
#include <memory>

#include <xfuture/core/log.hpp>
#include <xfuture/http/detail/headers_access.hpp>

#include "http/internal/access.hpp"
#include "http/src/message/typed_response.hpp"

namespace xf::http {

struct detail::finish_hooks::hook : xf::detail::pooled {
  unique_function<void(const send_report&)> callback;
  hook* earlier;
  counted<shared_code> kept;  // in place of a callback; those that have one come first
  task_locals locals = {};
};

void detail::finish_hooks::add(unique_function<void(const send_report&)> callback, task_locals locals) {
  if (!callback) refuse_empty_callable("on_finished");
  last_ = new hook{{}, std::move(callback), last_, {}, std::move(locals)};
}

void detail::finish_hooks::keep(shared_code& maker) {
  hook** end = &last_;
  for (; *end != nullptr; end = &(*end)->earlier) {
    if ((*end)->kept.get() == &maker) return;
  }
  *end = new hook{{}, {}, nullptr, counted<shared_code>(&maker)};
}

bool detail::finish_hooks::only_keeps() const noexcept { return !last_->callback; }

void detail::finish_hooks::run(const send_report& report) noexcept {
  while (last_ != nullptr) {
    const std::unique_ptr<hook> due(std::exchange(last_, last_->earlier));
    const local_scope inherited = std::move(due->locals).enter();
    try {
      if (due->callback) due->callback(report);
    } catch (...) {
      xf::detail::log_without_waiting(log_level::error, "a response's on_finished callback threw",
                                      xf::detail::current_error().message());
    }
  }
}

void detail::finish_hooks::run_unsent() noexcept {
  if (only_keeps()) return run({});
  run({.failure = xf::error(error_kind::closed, "send a response", "it was dropped unsent")});
}

std::string_view detail::to_string(version_code version) noexcept {
  constexpr std::array<std::string_view, 4> names = {"", "HTTP/1.0", "HTTP/1.1", "HTTP/2"};
  return names[static_cast<std::size_t>(version)];
}

void response::refuse(int status) {
  throw exception(error_kind::argument, "response", "the status " + std::to_string(status) + " is not from 100 to 999");
}

response response::with_tunnel(tunnel next) && {
  struct calling final : detail::tunnel_task {
    explicit calling(tunnel given) noexcept : function(std::move(given)) {}
    xfuture<void> start(net::stream connection) override { return function(std::move(connection)); }
    tunnel function;
  };
  if (!next) detail::refuse_empty_callable("with_tunnel");
  tunnel_ = std::make_unique<calling>(std::move(next));
  return std::move(*this);
}

std::string_view response::text() const& {
  if (detail::access::source_of(body_) != nullptr) {
    throw exception(error_kind::state, "response::text", "the body is streamed: await body().read_all() instead");
  }
  return detail::access::bytes_of(body_).view();
}

response text(body content) {
  return detail::typed_response("Content-Type: text/plain; charset=utf-8\r\n", std::move(content));
}

response html(body content) {
  return detail::typed_response("Content-Type: text/html; charset=utf-8\r\n", std::move(content));
}

}  // namespace xf::http
