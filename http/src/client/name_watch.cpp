#include "http/src/client/name_watch.hpp"

#include <xfuture/core/coroutine.hpp>

namespace xf::http::detail {
namespace {

// Steady traffic never gets this far behind, and so never waits for a lookup.
constexpr clock::duration oldest_trusted_lookup = std::chrono::seconds(5);
// Connections that work are not to go unused because the name servers are down.
constexpr clock::duration longest_wait_for_lookup = std::chrono::seconds(1);

// So that a failure is not logged as unread if the watch has gone by then.
xfuture<std::vector<net::address>> none_if_failed(xfuture<std::vector<net::address>> lookup) {
  result<std::vector<net::address>> found = co_await settle(std::move(lookup));
  co_return found ? std::move(found).value() : std::vector<net::address>();
}

}  // namespace

name_watch::name_watch(xf::detail::loop_core& loop, const net::resolver& names, std::string_view name,
                       std::uint16_t port, observer& told)
    : watch([](watch& self) noexcept {
        auto& waiting = static_cast<name_watch&>(self);
        waiting.loop_.post(waiting);
      }),
      work([](work& self) noexcept { static_cast<name_watch&>(self).take_answer(); }),
      coarse_timer([](coarse_timer& self) noexcept { static_cast<name_watch&>(self).observer_.on_addresses({}); }),
      loop_(loop),
      names_(names),
      name_(name),
      port_(port),
      observer_(told),
      checked_at_(loop.now()) {}

name_watch::~name_watch() {
  lookup_.remove_watch(*this);
  loop_.retract(*this);
  lookup_.cancel();
}

void name_watch::look_up(clock::time_point now) noexcept {
  try {
    lookup_ = none_if_failed(names_.lookup(name_, port_));
  } catch (const std::bad_alloc&) {
    return;  // the next request tries again
  }
  if (now - checked_at_ >= oldest_trusted_lookup) loop_.arm(*this, longest_wait_for_lookup);
  if (lookup_.add_watch(*this) != watch_status::pending) loop_.schedule(*this);
}

void name_watch::take_answer() noexcept {
  const result<std::vector<net::address>> answer = std::exchange(lookup_, {}).result();
  checked_at_ = loop_.now();
  disarm();
  answer ? observer_.on_addresses(*answer) : observer_.on_addresses({});
}

}  // namespace xf::http::detail
