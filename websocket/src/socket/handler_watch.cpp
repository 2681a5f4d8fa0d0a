#include "websocket/src/socket/handler_watch.hpp"

#include <algorithm>
#include <new>

#include "core/internal/wait_link.hpp"
#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket::detail {
namespace {

using xf::detail::cancel_ref;

constexpr std::size_t most_futures_seen = 256;
constexpr clock::duration least_time_between_looks = std::chrono::seconds(1);

bool has(const std::vector<cancel_ref>& futures, const cancel_ref& wanted) noexcept {
  return std::ranges::find(futures, wanted.get(), &cancel_ref::get) != futures.end();
}

enum class listing : bool { far_ends, with_operations };

// The pending futures at the far ends of its calls and combinators. An operation on the way there can become one: a
// task group shows its body as its source, and nothing once only its members are left.
std::vector<cancel_ref> waits_of(xf::detail::state_base& task, listing wanted) {
  std::vector<cancel_ref> reached = {cancel_ref(&task)};
  std::vector<cancel_ref> ends;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    xf::detail::state_base& future = xf::detail::pinned_state(reached[next]);
    if (future.done()) continue;
    const xf::detail::wait_link link = future.inspect();
    if (link.sources.empty() || (wanted == listing::with_operations && link.has_operation))
      ends.push_back(reached[next]);
    for (const cancel_ref& source : link.sources) {
      if (reached.size() < most_futures_seen && !has(reached, source)) reached.push_back(source);
    }
  }
  return ends;
}

}  // namespace

handler_watch::handler_watch(socket_core& closed, xf::detail::state_base& handler, clock::duration patience)
    : coarse_timer([](coarse_timer& self) noexcept { static_cast<handler_watch&>(self).on_time(); }),
      socket_(closed),
      handler_(handler),
      patience_(patience),
      earlier_waits_(waits_of(handler, listing::with_operations)),
      unreceived_(closed.unreceived()) {
  socket_.loop().arm(*this, patience_);
}

bool handler_watch::is_in_an_earlier_wait() const {
  return std::ranges::any_of(waits_of(handler_, listing::far_ends),
                             [this](const cancel_ref& each) { return has(earlier_waits_, each); });
}

// One branch of a handler may have learnt of the close, while another waits on as before. A clean-up can hide that
// wait for a time, so the watch goes on.
void handler_watch::on_time() noexcept {
  if (std::exchange(unreceived_, socket_.unreceived()) != socket_.unreceived()) {
    return socket_.loop().arm(*this, patience_);
  }
  try {
    if (!socket_.close_is_known() || is_in_an_earlier_wait()) return static_cast<void>(handler_.request_cancel());
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next look tries again
  }
  socket_.loop().arm(*this, std::max(patience_, least_time_between_looks));
}

}  // namespace xf::websocket::detail
