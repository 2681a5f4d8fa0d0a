#pragma once

#include "http/internal/access.hpp"
#include "http/src/message/target.hpp"
#include "http/src/server/worker.hpp"

// The steps from a request's head to its handler's reply, which every version of HTTP takes.
namespace xf::http::detail {

inline constexpr h1::verdict malformed_path = h1::refusal(400, "the path has a malformed escape or a NUL");

/// Gives `data` all but its body. Returns false for a `malformed_path`.
inline bool fill_request(request_data& data, const h1::request_head& head, const worker& owner,
                         const net::stream& connection) {
  if (!data.set_line(head.method, head.target)) return false;
  headers_access::append(data.fields, head.fields);
  data.minor_version = head.minor_version;
  data.take_limits(owner.options());
  data.connection = connection;
  data.draining = owner.drain_notice();
  return true;
}

/// For the log. The query is left out, since it may hold secrets. Empty if memory has run out.
inline bytes request_line(const h1::request_head& head) noexcept {
  try {
    xf::detail::byte_buffer line;
    line.append(head.method);
    line.append(" ");
    line.append(split_target(head.target).path);
    return line.take();
  } catch (const std::bad_alloc&) {
    return {};
  }
}

/// The request ends here unless the handler has taken it.
inline reply call_handler(const worker& owner, request incoming) {
  access::set_client_limit(access::data_of(incoming).content, owner.options().max_buffered_body);
  xf::detail::this_thread.refill_budget();
  try {
    return core_of(owner.app()).call(std::move(incoming));
  } catch (...) {
    return failed<response>(xf::detail::current_error());
  }
}

/// The response, if it is there and needs no `responder`: all in memory, with nothing to follow it.
inline response* simple_response(reply& given) {
  if (given.later.valid() && xf::detail::access::state_of(given.later)->readable()) {
    given.now = std::move(given.later).get();
    given.later = {};
  }
  if (!given.now) return nullptr;
  response& message = *given.now;
  const bool is_simple = message.status() >= 200 && access::source_of(message.body()) == nullptr &&
                         access::hooks_of(message).empty() && access::tunnel_of(message) == nullptr;
  return is_simple ? &message : nullptr;
}

/// Memory for what would wait for a reply. It is taken before the handler is called, so that a running handler is never
/// left without an owner.
template <class Waiter>
class reserved {
 public:
  reserved() : block_(Waiter::operator new(sizeof(Waiter))) {}
  reserved(const reserved&) = delete;
  reserved& operator=(const reserved&) = delete;
  ~reserved() {
    if (block_ != nullptr) Waiter::operator delete(block_, sizeof(Waiter));
  }

  template <class... Args>
  std::unique_ptr<Waiter> make(Args&&... args) noexcept {
    return std::unique_ptr<Waiter>(::new (std::exchange(block_, nullptr)) Waiter(std::forward<Args>(args)...));
  }

 private:
  void* block_;
};

}  // namespace xf::http::detail
