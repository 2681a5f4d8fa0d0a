#include "websocket/src/socket/handler_watch.hpp"

#include <algorithm>
#include <new>

#include "core/internal/wait_link.hpp"
#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket::detail {
namespace {

using xf::detail::cancel_ref;

constexpr std::size_t most_futures_seen = 256;

bool has(const std::vector<cancel_ref>& futures, const cancel_ref& wanted) noexcept {
  return std::ranges::find(futures, wanted.get(), &cancel_ref::get) != futures.end();
}

// The pending futures at the far ends of its calls and combinators.
std::vector<cancel_ref> waits_of(xf::detail::state_base& task) {
  std::vector<cancel_ref> reached = {cancel_ref(&task)};
  std::vector<cancel_ref> ends;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    xf::detail::state_base& future = xf::detail::pinned_state(reached[next]);
    if (future.done()) continue;
    const std::vector<cancel_ref> sources = future.inspect().sources;
    if (sources.empty()) ends.push_back(reached[next]);
    for (const cancel_ref& source : sources) {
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
      earlier_waits_(waits_of(handler)),
      unreceived_(closed.unreceived()) {
  socket_.loop().arm(*this, patience_);
}

bool handler_watch::is_in_an_earlier_wait() const {
  return std::ranges::any_of(waits_of(handler_), [this](const cancel_ref& each) { return has(earlier_waits_, each); });
}

// One branch of a handler may have learnt of the close, while another waits on as before.
void handler_watch::on_time() noexcept {
  if (std::exchange(unreceived_, socket_.unreceived()) != socket_.unreceived()) {
    return socket_.loop().arm(*this, patience_);
  }
  try {
    if (!socket_.close_is_known() || is_in_an_earlier_wait()) handler_.request_cancel();
  } catch (const std::bad_alloc&) {
    socket_.loop().arm(*this, patience_);
  }
}

}  // namespace xf::websocket::detail
