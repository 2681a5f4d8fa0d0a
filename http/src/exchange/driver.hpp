#pragma once

#include <cstdint>
#include <memory>

#include "http/src/exchange/exchange.hpp"
#include "http/src/machine/machine.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::detail {

/// Runs a machine over a stream of bytes, and owns the exchanges on it. Whoever observes that stream gives it a turn
/// for each event. In a turn the exchanges first only take notes of what has come, and then each acts on all of its
/// own.
class driver final : public xf::detail::pooled {
 public:
  /// The connection's side. Its calls come in a turn, and only take notes.
  class listener {
   public:
    /// A request has come, with `event` as its head or its fault. Makes the exchange for it with `new`.
    virtual void on_request(stream_handle /*opened*/, message_event& /*event*/) {}
    /// These two are only for a machine that multiplexes.
    virtual void on_input() noexcept {}
    virtual void on_pong() noexcept {}

   protected:
    listener() = default;
    ~listener() = default;
  };

  /// `transport` and `told` must outlive it.
  driver(const net::stream& transport, std::unique_ptr<detail::machine> protocol, listener& told) noexcept;

  const net::stream& transport() const noexcept { return transport_; }
  net::detail::stream_core& io() const noexcept { return io_; }
  detail::machine& machine() const noexcept { return *machine_; }
  /// It must not be destroyed while there is one.
  xf::detail::list<exchange>& exchanges() noexcept { return exchanges_; }

  void take_turn() noexcept;
  /// For after something was done to the machine from outside an exchange's `advance`.
  void turn_soon() noexcept;
  /// Whether an exchange has taken the transport for a tunnel. Nobody else may touch that any more.
  bool gave_up_transport() const noexcept { return gave_up_transport_; }
  /// How many bytes wait to be sent, in the machine and in the transport.
  std::size_t backlog() const noexcept { return machine_->output_size() + io_.output().size(); }

 private:
  friend class exchange;

  void follow_transport() noexcept;
  void receive(message_event& event);
  void dispatch(message_event& event);
  void run_due() noexcept;
  void flush();
  void give_up_transport();
  void wake_all() noexcept;

  const net::stream& transport_;
  net::detail::stream_core& io_;
  const std::unique_ptr<detail::machine> machine_;
  listener& listener_;

  xf::detail::list<exchange> exchanges_;
  xf::detail::list<due_node> due_;
  xf::detail::list<due_node> due_next_turn_;
  xf::detail::list<due_node> due_when_sent_;

  // Of all that the machine has written: how much has left the transport's queue, and how much has left this process.
  std::uint64_t dequeued_ = 0;
  std::uint64_t flushed_ = 0;
  clock::time_point last_turn_;
  std::uint8_t transport_state_ = 0;
  bool in_turn_ = false;
  bool needs_round_ = false;
  bool dropped_output_ = false;
  bool gave_up_transport_ = false;
};

}  // namespace xf::http::detail
