#include <algorithm>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/websocket/hub.hpp>

#include "http/internal/access.hpp"

namespace xf::websocket {
namespace {

// Each line of an event starts with "data: ".
std::size_t size_as_event(std::string_view text) noexcept {
  const auto breaks = std::ranges::count_if(text, [](char each) { return each == '\n' || each == '\r'; });
  return text.size() + (6 * static_cast<std::size_t>(breaks));
}

xfuture<void> relay_events(topic_reader source, http::event_writer out, http::detail::account_handle account) {
  http::detail::memory_charge own_copy(std::move(account));
  for (;;) {
    const result<message> next = co_await settle(source.receive());
    // That is the client's fault, which the log leaves out.
    if (!next && next.error().kind() == error_kind::range) throw http::error(408, "the subscriber fell too far behind");
    const message& published = next.value();
    if (!published.is_text()) continue;
    own_copy.require(size_as_event(published.view()));
    co_await out.send(published.view());
    own_copy.set(0);
  }
}

}  // namespace

http::response hub::events(std::string_view topic, const http::request& asked,
                           const http::events_options& options) const {
  return http::events([source = subscribe(topic, asked), account = http::detail::access::account_of(asked)](
                          http::event_writer out) { return relay_events(source, std::move(out), account); },
                      options);
}

}  // namespace xf::websocket
