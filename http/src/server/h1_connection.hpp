#pragma once

#include <memory>

#include "http/src/h1/request_parser.hpp"
#include "http/src/server/h1_response.hpp"
#include "http/src/server/parting.hpp"
#include "http/src/server/worker.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::detail {

class h1_exchange;

/// Serves the requests of one HTTP/1 connection in order. Between them it holds no buffer and no coroutine, and a
/// request that can be answered at once needs nothing more. Any other gets an `h1_exchange`. It deletes itself.
class h1_connection final : public connection,
                            private net::detail::stream_observer,
                            private xf::detail::coarse_timer,
                            public xf::detail::pooled {
 public:
  h1_connection(worker& owner, net::stream accepted, bool may_turn_to_http2) noexcept;
  ~h1_connection();

  // For its exchange.
  worker& owner() const noexcept { return owner_; }
  net::detail::stream_core& io() const noexcept { return *xf::detail::access::core_of(stream_); }
  void advance() noexcept;
  void set_timer(clock::duration limit) noexcept { owner_.loop().arm(*this, limit); }
  void clear_timer() noexcept { disarm(); }

 private:
  enum class phase : std::uint8_t {
    fresh,       // no byte has come; the head's time runs
    idle,        // between two requests
    in_head,     // the head's time runs
    exchanging,  // `exchange_` is at work
    flushing,    // the last response is going out
    lingering,   // it has gone, and what still comes is dropped
    closing,
    switching,  // the exchange has agreed on a tunnel, or the first bytes are HTTP/2's
  };

  void drain() noexcept override { io().notify_soon(); }
  void abort() noexcept override { cut_short(io(), phase_ != phase::exchanging); }
  void on_stream_event() noexcept override { advance(); }

  bool step();
  bool take_request();
  bool await_request() noexcept;
  void serve(const h1::request_head& head);
  void write_whole(response& message, request_terms terms);
  void refuse(int status, std::string_view reason);
  bool continue_exchange() noexcept;
  void become_idle() noexcept;
  void wind_down(bool client_may_send_more) noexcept;
  bool continue_winding_down() noexcept;
  bool owes_client() const noexcept;
  void linger_on() noexcept;
  void close() noexcept;
  void on_time() noexcept;

  worker& owner_;
  net::stream stream_;
  std::unique_ptr<h1_exchange> exchange_;
  h1::request_parser parser_;
  tail_progress tail_;
  phase phase_ = phase::fresh;
  bool lingers_ = false;
  bool may_turn_to_http2_;
};

}  // namespace xf::http::detail
