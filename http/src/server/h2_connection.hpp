#pragma once

#include "http/src/h2/session.hpp"
#include "http/src/server/parting.hpp"
#include "http/src/server/worker.hpp"

namespace xf::http::detail {

/// Serves one HTTP/2 connection, with an `h2_exchange` for each stream. It deletes itself.
class h2_connection final : public connection, public h2::session, private xf::detail::coarse_timer {
 public:
  h2_connection(worker& owner, net::stream accepted);

  // For its exchanges.
  worker& owner() const noexcept { return owner_; }
  /// Returns whether a handler may start. If not, `asking` gets a turn when one may. A client can reset a stream and
  /// open another at once, so only this count keeps handlers that outlive their streams within the limit.
  bool admit(h2::turn& asking) noexcept;
  void handler_began() noexcept { ++handlers_; }
  void handler_ended() noexcept { --handlers_; }

 private:
  enum class phase : std::uint8_t {
    serving,
    announcing,  // the client has been told of a shutdown, and its requests that were on their way are still taken
    finishing,   // it has been told which request is the last
    lingering,
  };

  void drain() noexcept override { io().notify_soon(); }
  void abort() noexcept override { cut_short(io(), !has_streams()); }
  void accept_stream(std::int32_t id) override;
  void on_ping_answered() noexcept override;
  void settle() noexcept override;

  void steer_idle_timer() noexcept;
  void follow_shutdown() noexcept;
  void stop_taking_requests() noexcept;
  void part() noexcept;
  void on_time() noexcept;

  worker& owner_;
  xf::detail::list<h2::turn> waiting_;
  std::size_t handlers_ = 0;
  tail_progress tail_;
  phase phase_ = phase::serving;
  bool had_request_ = false;
  bool was_busy_ = false;
  bool heard_more_ = false;  // since the linger was last timed
};

}  // namespace xf::http::detail
