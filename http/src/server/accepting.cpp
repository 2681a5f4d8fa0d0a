#include <xfuture/core.hpp>

#include "http/src/server/server_core.hpp"
#include "net/internal/listener_core.hpp"

namespace xf::http::detail {
namespace {

using net::detail::connected_socket;
using net::detail::listening_socket;
using xf::detail::counted;

constexpr int most_accepts_in_a_turn = 64;
// More than a backlog holds, and yet an end to clients that connect as fast as they are accepted.
constexpr int most_accepts_at_the_end = 1 << 16;
constexpr clock::duration pause_after_a_failure = std::chrono::milliseconds(50);

}  // namespace

class server_core::socket_acceptor final : private net::detail::accept_observer {
 public:
  socket_acceptor(server_core& server, listening_socket socket, const open_listener& source)
      : server_(server), source_(source), acceptor_(server.workers_.front().loop(), std::move(socket), *this) {
    acceptor_.await();
  }

  void accept(int most) noexcept {
    for (int count = 0; count < most; ++count) {
      std::optional<connected_socket> accepted = acceptor_.try_accept();
      if (!accepted) break;
      server_.admit(std::move(*accepted), source_.where());
    }
  }

 private:
  void on_acceptable() noexcept override {
    accept(most_accepts_in_a_turn);
    acceptor_.await();
  }

  server_core& server_;
  const open_listener& source_;
  net::detail::acceptor acceptor_;
};

/// Waits in a listener's queue, on the loop of both. It needs no memory, so that it outlasts a shortage.
class server_core::listener_acceptor final : private net::detail::listener_waiter,
                                             private xf::detail::work,
                                             private xf::detail::coarse_timer {
 public:
  listener_acceptor(net::detail::listener_core& source, worker& target, const open_listener& open) noexcept
      : work([](work& self) noexcept { static_cast<listener_acceptor&>(self).resume(); }),
        coarse_timer([](coarse_timer& self) noexcept { static_cast<listener_acceptor&>(self).resume(); }),
        source_(source),
        target_(target),
        open_(open) {
    resume();
  }
  ~listener_acceptor() {
    listener_waiter::unlink();
    work::unlink();
  }

  void accept_backlog() noexcept {
    listener_waiter::unlink();
    left_ = most_accepts_at_the_end;
    source_.add(*this);
  }

 private:
  void resume() noexcept {
    left_ = most_accepts_in_a_turn;
    source_.add(*this);
  }

  void serve(net::stream& next) noexcept override {
    if (!next.valid()) return listener_waiter::unlink();
    target_.expect_connection();
    target_.adopt(std::move(next), *open_.where());
    if (--left_ != 0) return;
    listener_waiter::unlink();
    target_.loop().defer(*this);
  }

  void give_up(const xf::error& why) noexcept override {
    listener_waiter::unlink();
    target_.loop().arm(*this, pause_after_a_failure);
    log(log_level::error, "cannot accept a connection", why.message());
  }

  net::detail::listener_core& source_;
  worker& target_;
  const open_listener& open_;
  int left_ = 0;
};

struct server_core::handoff final : xf::detail::work, xf::detail::pooled {
  handoff(server_core& owner, worker& chosen, connected_socket&& socket, std::shared_ptr<const site> origin) noexcept
      : work(arrive), server(&owner), target(chosen), accepted(std::move(socket)), where(std::move(origin)) {}

  static void arrive(work& item) noexcept {
    const std::unique_ptr<handoff> self(static_cast<handoff*>(&item));
    self->target.adopt(std::move(self->accepted), *self->where);
  }

  counted<server_core> server;
  worker& target;
  connected_socket accepted;
  std::shared_ptr<const site> where;
};

worker& server_core::worker_of(const net::listener& source) {
  for (worker& each : workers_) {
    if (&each.loop() == &xf::detail::access::core_of(source)->loop()) return each;
  }
  throw exception(error_kind::argument, "serve on " + source.local().text(),
                  "the listener is on none of the server's loops");
}

void server_core::begin_accepting(const std::shared_ptr<open_listener>& source) {
  const net::listener given = source->listener();
  worker& target = given.valid() ? worker_of(given) : workers_.front();
  source->accepting =
      target.handle().spawn([this, source, &target] { return accept_from(source, target); }, {.name = "http listener"});
}

// To their clients those in the backlog are connected, and closing the socket would reset them.
xfuture<void> server_core::accept_from(std::shared_ptr<open_listener> source, worker& target) {
  if (const net::listener given = source->listener(); given.valid()) {
    listener_acceptor acceptor(*xf::detail::access::core_of(given), target, *source);
    if (co_await xf::wait(source->stopped()) == wait_status::ok) acceptor.accept_backlog();
  } else if (std::optional<listening_socket> socket = source->take_socket()) {
    socket_acceptor acceptor(*this, std::move(*socket), *source);
    if (co_await xf::wait(source->stopped()) != wait_status::ok) co_return;
    static_cast<void>(source->close());
    acceptor.accept(most_accepts_at_the_end);
  }
}

void server_core::admit(connected_socket accepted, const std::shared_ptr<const site>& where) noexcept {
  last_chosen_ = (last_chosen_ + 1) % workers_.size();
  worker* chosen = &workers_[last_chosen_];
  // When it is full, each loop has its turn to make room, since the least loaded one may have no idle connection.
  const std::size_t candidates = workers_.front().server_is_full() ? 1 : workers_.size();
  for (std::size_t offset = 1; offset < candidates; ++offset) {
    worker& each = workers_[(last_chosen_ + offset) % workers_.size()];
    if (each.load() < chosen->load()) chosen = &each;
  }

  chosen->expect_connection();
  if (chosen->loop().is_current()) return chosen->adopt(std::move(accepted), *where);
  try {
    auto moving = std::make_unique<handoff>(*this, *chosen, std::move(accepted), where);
    if (chosen->loop().post(*moving)) return static_cast<void>(moving.release());
  } catch (const std::bad_alloc&) {
    log_dropped_connection();
  }
  chosen->forget_connection();
}

}  // namespace xf::http::detail
