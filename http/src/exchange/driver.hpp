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
  /// The connection's side, which observes the stream. These calls come in a turn, and only take notes.
  class listener : public net::detail::stream_observer {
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

  /// All that it refers to must outlive it. It charges its buffers and its exchanges to `account`, which may be null.
  /// Under a `shared` one, the connection gets an account of its own.
  driver(const net::stream& transport, std::unique_ptr<detail::machine> protocol, listener& told,
         const account_handle& account);

  ~driver();

  const net::stream& transport() const noexcept { return transport_; }
  net::detail::stream_core& io() const noexcept { return io_; }
  detail::machine& machine() const noexcept { return *machine_; }
  /// The one above those of its requests.
  const account_handle& account() const noexcept { return charge_.account() ? charge_.account() : given_account_; }
  /// Those that have a stream.
  xf::detail::list<exchange>& exchanges() noexcept { return exchanges_; }
  /// Whether there is an exchange of any kind. It must not be destroyed while there is.
  bool is_busy() const noexcept { return !exchanges_.empty() || awaits_flush(); }
  bool awaits_flush() const noexcept { return !flushing_.empty(); }

  void take_turn() noexcept;
  /// For after something was done to the machine from outside an exchange's `advance`.
  void turn_soon() noexcept;
  /// Whether an exchange has taken the transport for a tunnel. Nobody else may touch that any more.
  bool gave_up_transport() const noexcept { return gave_up_transport_; }
  /// Whether so much waits to be sent that nothing new should begin. `wake_when_sent` tells when to ask again.
  bool is_backed_up() const noexcept;
  /// Whether an exchange may begin in this turn. Other connections get theirs after some.
  bool take_start() noexcept { return starts_in_turn_++ < most_starts_in_a_turn; }
  /// Whether the budget lets the connection keep what it holds, and `more`. It counts a refusal.
  bool may_hold(std::size_t more) noexcept { return held_.all + more < least_charged || budget_allows(more); }
  bool holds_memory() const noexcept { return charge_.size() != 0; }

 private:
  friend class body_receiver;
  friend class exchange;

  static constexpr std::uint32_t most_starts_in_a_turn = 32;
  static constexpr std::size_t most_queued_output = std::size_t{32} * 1024 * 1024;
  // Loops share the budget, so a connection tells it only of whole steps of this size.
  static constexpr std::size_t least_charged = std::size_t{16} * 1024;

  // In driver_memory.cpp.
  void recount(memory_count& counted, memory_count now) noexcept;
  void open_account();
  void charge_memory();
  void follow_budget() noexcept;
  bool budget_allows(std::size_t more) noexcept;
  void note_reader_behind(bool is_behind) noexcept;
  void note_held_back() noexcept { holds_body_back_ = true; }
  void wake_held_back() noexcept;
  void steer_reading() noexcept;

  bool has_lost_output() const noexcept { return io_.lost_output() || dropped_output_; }
  std::size_t room() const noexcept;
  void end_flushed() noexcept;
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
  const account_handle& given_account_;
  memory_charge charge_;
  memory_count held_;  // by its exchanges

  xf::detail::list<exchange> exchanges_;
  xf::detail::list<exchange> flushing_;  // those that outlast their streams
  xf::detail::list<due_node> due_;
  xf::detail::list<due_node> due_next_turn_;
  xf::detail::list<due_node> due_when_sent_;

  std::uint64_t flushed_ = 0;  // how much of all that the machine has written has left this process
  clock::time_point last_turn_;
  std::uint32_t starts_in_turn_ = 0;
  std::uint8_t transport_state_ = 0;
  bool is_tight_ = false;  // the budget is, so buffers are kept small
  bool reader_is_behind_ = false;
  bool holds_body_back_ = false;
  bool in_turn_ = false;
  bool needs_round_ = false;
  bool dropped_output_ = false;
  bool gave_up_transport_ = false;
};

}  // namespace xf::http::detail
