#pragma once

#include <memory>

#include "core/internal/loop_operation.hpp"
#include "http/internal/incoming_body.hpp"
#include "http/src/client/call_settings.hpp"
#include "http/src/client/client_core.hpp"
#include "http/src/client/download.hpp"
#include "http/src/client/upload.hpp"

namespace xf::http::detail {

/// One request, from the pool's queue through its redirects to the last byte of its answer, in any version of HTTP.
/// It lives on one loop and deletes itself. Every event only notes what has happened and calls `advance`.
class transfer final : private pool_waiter,
                       private wire_observer,
                       private body_feed,
                       private watch,
                       private xf::detail::loop_resource,
                       private xf::detail::timer,         // the deadline
                       private xf::detail::coarse_timer,  // the server's silence
                       public xf::detail::pooled {
 public:
  /// Any thread. Throws if there is no loop to run on.
  static xfuture<response> launch(client_core& client, outgoing&& message, call_settings&& settings);

  transfer(client_core& client, xf::detail::loop_core& loop, outgoing&& message, call_settings&& settings) noexcept;
  ~transfer() { yield_.unlink(); }

 private:
  class operation;

  struct errand : xf::detail::work {
    errand(hook callback, transfer& self) noexcept : work(callback), owner(self) {}
    transfer& owner;
  };

  enum class stage : std::uint8_t {
    starting,
    queued,
    dialling,
    awaiting_head,
    reading_body,
    leaving,  // it lets go of what an attempt holds, and then makes another or ends
    done,
  };
  enum class sending : std::uint8_t { awaits_continue, under_way, over };

  // transfer.cpp: the order of things.
  void start(operation& owner) noexcept;
  void advance() noexcept;
  bool step();
  void join_queue();
  bool finish_dial();
  bool send();
  bool leave() noexcept;
  void conclude() noexcept;
  bool wait_for(const any_future& awaited) noexcept;
  void end_as(future_state ending, const xf::error& cause) noexcept;
  void on_connection(client_connection& granted) noexcept override;
  void on_turn_to_dial() noexcept override;
  void on_wire_event() noexcept override { advance(); }
  void on_time() noexcept override;
  void on_silence() noexcept;
  void on_loop_stop() noexcept override;

  // transfer_answer.cpp: what comes back.
  bool take_head();
  bool may_repeat() noexcept;
  void take_interim(const incoming_head& head);
  bool follows(const incoming_head& head);
  void begin_body(incoming_head& head);
  void stream_body(const incoming_head& head, incoming_piece first);
  bool take_body();
  void keep(bytes data);
  void succeed() noexcept;
  void on_body_wanted() noexcept override { advance(); }
  void on_body_dropped() noexcept override;

  const client_options& options() const noexcept { return client_->options(); }
  void allow_silence(clock::duration limit) noexcept { loop_.arm(*this, limit); }

  const xf::detail::counted<client_core> client_;
  xf::detail::loop_core& loop_;
  call_settings settings_;
  outgoing message_;
  operation* operation_ = nullptr;  // until it has been told

  origin* origin_ = nullptr;  // while it is queued or dials
  xfuture<net::stream> dial_;
  request_wire* wire_ = nullptr;
  upload upload_;
  download download_;

  struct redirection {
    int status;
    bytes location;
  };
  std::optional<redirection> redirection_;
  std::optional<response> answer_;
  bytes only_piece_;
  xf::detail::byte_buffer joined_pieces_;
  incoming_body* streamed_ = nullptr;  // while it is held and unfinished
  headers trailers_;
  std::optional<xf::error> failure_;

  errand resume_;
  errand yield_;
  std::size_t redirects_ = 0;
  unsigned interim_heads_ = 0;
  future_state ending_ = future_state::pending;
  request_phase phase_ = request_phase::preparing;
  stage stage_ = stage::starting;
  sending sending_ = sending::over;
  bool was_sent_ = false;
  bool was_sent_before_ = false;  // this attempt
  bool repeated_ = false;
  bool watching_ = false;
  bool advancing_ = false;
  bool has_news_ = false;
};

/// The future of a transfer, which may go on after it.
class transfer::operation final : public xf::detail::loop_operation<response> {
 public:
  explicit operation(std::unique_ptr<transfer> unstarted)
      : loop_operation(unstarted->loop_), url_(unstarted->message_.where), unstarted_(std::move(unstarted)) {}

  std::string describe() const override { return "HTTP request to " + std::string(url_.origin()); }

 private:
  void start() noexcept override {
    started_ = unstarted_.release();
    started_->start(*this);
  }
  void on_cancel() noexcept override {
    started_->end_as(future_state::cancelled, xf::error::cancelled());
    started_->advance();
  }
  void withdraw() noexcept override {}

  const url url_;
  std::unique_ptr<transfer> unstarted_;
  transfer* started_ = nullptr;
};

}  // namespace xf::http::detail
