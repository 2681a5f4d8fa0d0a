#include "http/src/server/h2_connection.hpp"

#include "http/src/server/h2_exchange.hpp"
#include "http/src/server/parting.hpp"

namespace xf::http::detail {

h2_connection::h2_connection(worker& owner, net::stream accepted)
    : session(std::move(accepted), {h2::role::server, owner.options().max_head, owner.options().max_streams}),
      coarse_timer([](coarse_timer& self) noexcept { static_cast<h2_connection&>(self).on_time(); }),
      owner_(owner) {
  owner.loop().arm(*this, owner.options().head_timeout);
  if (owner.draining()) go_away();
}

void h2_connection::accept_stream(std::int32_t id) {
  h2::stream& opened = *new h2_exchange(*this, id);
  opened.wake();
  was_busy_ = true;
}

bool h2_connection::admit(h2::turn& asking) noexcept {
  if (handlers_ < owner_.options().max_streams) return true;
  if (!asking.linked()) waiting_.push_back(asking);
  return false;
}

void h2_connection::settle() noexcept {
  if (handlers_ < owner_.options().max_streams) wake_all(waiting_);
  if (!over() && io().input_over() && !has_streams()) end(std::nullopt);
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
  if (has_streams()) {
    disarm();
  } else if (std::exchange(was_busy_, false)) {
    owner_.loop().arm(*this, owner_.options().idle_timeout);
  }
}

// It always lingers, since a client answers what it reads with frames of its own.
void h2_connection::part() noexcept {
  const parting_stage stage = continue_parting(io(), true);
  if (stage != parting_stage::lingering) disarm();
  if (stage == parting_stage::over && !io().dismissed()) io().close();
  if (stage == parting_stage::lingering && !std::exchange(lingering_, true)) owner_.loop().arm(*this, linger_time);
}

void h2_connection::on_time() noexcept {
  if (lingering_) {
    io().close();
  } else if (!io().drained()) {
    owner_.loop().arm(*this, owner_.options().idle_timeout);
  } else {
    go_away();
  }
}

}  // namespace xf::http::detail
