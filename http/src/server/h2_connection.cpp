#include "http/src/server/h2_connection.hpp"

#include "http/src/server/h2_exchange.hpp"

namespace xf::http::detail {
namespace {

constexpr clock::duration time_to_confirm_goaway = std::chrono::seconds(1);

}  // namespace

h2_connection::h2_connection(worker& owner, net::stream accepted)
    : session(std::move(accepted), {h2::role::server, owner.options().max_head, owner.options().max_streams}),
      coarse_timer([](coarse_timer& self) noexcept { static_cast<h2_connection&>(self).on_time(); }),
      owner_(owner) {
  owner.loop().arm(*this, owner.options().head_timeout);
}

void h2_connection::accept_stream(std::int32_t id) {
  h2::stream& opened = *new h2_exchange(*this, id);
  opened.wake();
  had_request_ = was_busy_ = true;
}

bool h2_connection::admit(h2::turn& asking) noexcept {
  if (handlers_ < owner_.options().max_streams) return true;
  if (!asking.linked()) waiting_.push_back(asking);
  return false;
}

void h2_connection::settle() noexcept {
  if (handlers_ < owner_.options().max_streams) wake_all(waiting_);
  if (!over() && io().input_over() && !has_streams()) end(std::nullopt);
  if (!over() && owner_.draining()) follow_shutdown();
  if (!over()) return steer_idle_timer();
  part();
  if (has_streams() || !io().released()) return;
  worker& owner = owner_;
  connection::unlink();
  delete this;
  owner.connection_ended();
}

// Only a stream puts the time off, so pings cannot keep a connection.
void h2_connection::steer_idle_timer() noexcept {
  if (phase_ == phase::announcing) return;
  if (has_streams()) {
    disarm();
  } else if (std::exchange(was_busy_, false)) {
    owner_.loop().arm(*this, owner_.options().idle_timeout);
  }
}

// Any GOAWAY forbids new streams, so a client that has yet to send its first request gets none.
void h2_connection::follow_shutdown() noexcept {
  if (phase_ != phase::serving || (!had_request_ && owner_.awaits_first_requests())) return;
  phase_ = phase::announcing;
  announce_shutdown();
  owner_.loop().arm(*this, time_to_confirm_goaway);
}

void h2_connection::on_ping_answered() noexcept {
  if (phase_ == phase::announcing) stop_taking_requests();
}

void h2_connection::stop_taking_requests() noexcept {
  phase_ = phase::finishing;
  disarm();
  go_away();
}

// It always lingers, since a client answers what it reads with frames of its own.
void h2_connection::part() noexcept {
  if (!io().input().empty()) heard_more_ = true;
  const parting_stage stage = continue_parting(io(), true);
  if (stage != parting_stage::lingering) disarm();
  if (stage == parting_stage::over && !io().dismissed()) io().close();
  if (stage == parting_stage::lingering && std::exchange(phase_, phase::lingering) != phase::lingering) {
    owner_.loop().arm(*this, linger_time);
  }
}

// A client that was slow, or still sends frames, has answers in its own system that it has yet to read. The frames that
// it sends as it does would fail on a closed connection, so it gets the write timeout to close that itself.
void h2_connection::on_time() noexcept {
  if (phase_ == phase::lingering) {
    tail_.look(io(), linger_time);
    const bool still_reads = failure() ? tail_.was_held() : std::exchange(heard_more_, false) || tail_.was_slow();
    if (still_reads && !tail_.has_stalled()) return owner_.loop().arm(*this, linger_time);
    tail_.close(io());
  } else if (phase_ == phase::announcing) {
    tail_.look(io(), time_to_confirm_goaway);
    if (tail_.was_slow() && !tail_.has_stalled()) return owner_.loop().arm(*this, time_to_confirm_goaway);
    stop_taking_requests();
  } else if (!io().drained()) {
    owner_.loop().arm(*this, owner_.options().idle_timeout);
  } else {
    go_away();
  }
}

}  // namespace xf::http::detail
