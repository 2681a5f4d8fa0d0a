#pragma once

#include <memory>

#include "http/src/exchange/driver.hpp"
#include "http/src/server/lingering.hpp"
#include "http/src/server/worker.hpp"

namespace xf::http::detail {

/// One connection of a server, in any version: when it times out, how it drains, and how it closes. Its worker owns it.
/// Between two HTTP/1 requests it drops its driver, and so holds no buffer and no machine.
class server_connection final : public connection, private xf::detail::coarse_timer {
 public:
  enum class version : std::uint8_t { http_1, http_2, by_preface };

  server_connection(const entrance& door, net::stream accepted, version spoken) noexcept;
  ~server_connection() override;

  // For its exchanges.
  worker& owner() const noexcept { return entrance_.owner; }
  /// Null if its listener has none.
  const std::string* listener_name() const noexcept { return entrance_.name ? entrance_.name->get() : nullptr; }
  /// Returns whether a handler may start. If not, `asking` is woken when one may.
  bool admit(exchange& asking, bool may_take_connection) noexcept;
  void handler_began() noexcept { ++handlers_; }
  void handler_ended() noexcept;
  /// Does nothing if that request has been answered.
  void send_interim(std::uint32_t request_number, int status, const headers& fields);

 private:
  /// It also says what the timer is running for.
  enum class phase : std::uint8_t {
    fresh,       // no request has begun; the head's time runs
    in_head,     // the head's time runs
    busy,        // the exchanges keep their own times
    idle,        // between two requests
    announcing,  // the client has been told of a shutdown, and its requests that were on their way are still taken
    flushing,    // the last bytes are going out
    lingering,   // the system has them, and what still comes is dropped
    closing,
  };

  void drain() noexcept override { io().notify_soon(); }
  void reconsider() noexcept override {
    if (is_leaving()) io().notify_soon();
  }
  void abort() noexcept override;
  const net::address* client() const noexcept override { return &io().peer(); }
  clock::duration idle_time() const noexcept override;
  void evict() noexcept override;
  void on_stream_event() noexcept override;
  void on_request(stream_handle opened, message_event& event) override;
  void on_pong() noexcept override;

  net::detail::stream_core& io() const noexcept { return *xf::detail::access::core_of(stream_); }
  bool has_exchanges() const noexcept { return driver_ != nullptr && driver_->is_busy(); }
  bool multiplexes() const noexcept { return version_ == version::http_2; }
  bool is_at_rest() const noexcept { return driver_ == nullptr || driver_->machine().at_rest(); }
  bool is_leaving() const noexcept { return entrance_.welcomes != welcome::all; }
  bool is_unwelcome() const noexcept;
  void choose_machine() noexcept;
  void announce_shutdown() noexcept;
  void follow_machine() noexcept;
  void steer_timer() noexcept;
  void go_away() noexcept;
  void wind_down(bool lingers) noexcept;
  void continue_winding_down() noexcept;
  void linger_on() noexcept;
  void on_time() noexcept;
  void set_timer(clock::duration limit) noexcept { owner().loop().arm(*this, limit); }

  const entrance& entrance_;
  net::stream stream_;
  std::unique_ptr<driver> driver_;
  // An idle connection is little more than this, so the rest is packed.
  tail_progress tail_;
  std::uint32_t handlers_ : 21 = 0;
  phase phase_ : 3 = phase::fresh;
  version version_ : 2;
  bool had_request_ : 1 = false;
  bool has_new_request_ : 1 = false;  // since the timer was last steered
  bool has_announced_ : 1 = false;
  bool turned_handler_away_ : 1 = false;
  bool lingers_ : 1 = false;
  bool heard_more_ : 1 = false;  // since the linger was last timed
};

}  // namespace xf::http::detail
