#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <xfuture/core/watch.hpp>
#include <xfuture/net/stream.hpp>

#include "redis/src/scanner.hpp"
#include "redis/src/settings.hpp"

namespace xf::redis::detail {

/// Reports a reply that is whole, or the error that it is.
void report(pending_call& call, std::string_view wire) noexcept;

/// What a pipeline does while no reply is due.
enum class idle_rule : std::uint8_t {
  stay,
  ping,   ///< so that it finds out if Redis has gone
  close,  ///< once that has lasted for the timeout
};

/// Both run on the loop, and neither after `close()`.
struct pipeline_hooks {
  /// For one that subscribes. The pattern is empty unless one matched. What it throws ends the pipeline.
  unique_function<void(std::string_view pattern, std::string_view channel, std::string_view payload)> on_message = {};
  unique_function<void(const error&)> on_failure = {};
};

/// One connection to Redis, for its loop. Each command has a slot in a queue, and each reply belongs to the first slot.
/// A call that is cancelled leaves its slot behind, so the replies never shift.
///
/// It is no task. It watches its stream's futures, and holds itself for as long as it does. So it does not keep a loop
/// from draining, and it still serves the tasks that clean up while their loop stops.
class pipeline : public std::enable_shared_from_this<pipeline> {
 public:
  /// Commands wait until `opening` has given the stream.
  static std::shared_ptr<pipeline> start(std::shared_ptr<const settings> server, xfuture<net::stream> opening,
                                         pipeline_hooks hooks = {});
  pipeline(std::shared_ptr<const settings> server, pipeline_hooks hooks);
  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;
  ~pipeline();

  bool takes_calls() const noexcept { return !failure_ && !is_retired_; }
  bool is_idle() const noexcept { return slots_.empty(); }

  /// A call that is refused has failed when this returns.
  void submit(command&& asked, owned_call call);
  xfuture<reply> call(command asked);
  /// For a command whose reply is of no interest. If that is an error, or there is no room, the pipeline fails.
  void send(command asked);

  void set_idle_rule(idle_rule rule) noexcept;
  /// While a blocking command is out, silence is no fault.
  void set_patient(bool is_patient) noexcept { is_patient_ = is_patient; }
  xfuture<void> shutdown_write() const { return stream_.shutdown_write(); }

  /// Closes once the commands that it has are answered.
  void retire() noexcept;
  /// Each fails the calls that it has.
  void close() noexcept;
  void fail(const error& why) noexcept;

 private:
  enum class reply_use : std::uint8_t { for_call, dropped, must_succeed, never_comes };

  struct slot {
    pending_call* call;  // only `for_call`
    std::uint32_t size;  // of its command
    reply_use use;
  };

  struct trigger : watch {
    explicit trigger(void (pipeline::*next)()) noexcept : watch(fire), step(next) {}
    static void fire(watch& self) noexcept;

    void (pipeline::* const step)();
    std::shared_ptr<pipeline> owner;  // while it is armed
  };

  /// False if the future has already ended.
  bool arm(trigger& which, const any_future& awaited) noexcept;
  void run(void (pipeline::*step)()) noexcept;
  void end(const error& why) noexcept;

  void let_listeners_run() const;
  std::optional<error> refusal(const command& asked) const noexcept;
  void enqueue(command& asked, pending_call* call, reply_use use);
  void write();
  void on_writable();
  /// Any thread.
  static void cancel_call(std::uint64_t serial, std::uint64_t number);
  void withdraw(std::uint64_t number) noexcept;
  slot take_first() noexcept;
  void tidy() noexcept;

  void on_open();
  void on_readable();
  void take_input();
  void refuse_large_reply();
  void take_reply(std::string_view wire);
  bool take_message(std::string_view wire) const;

  void keep_time();
  void on_tick();

  const std::shared_ptr<const settings> server_;
  const pipeline_hooks hooks_;
  const loop_handle home_ = this_loop();
  std::uint64_t serial_ = 0;
  net::stream stream_;
  std::optional<error> failure_;
  bool is_retired_ = false;

  std::deque<slot> slots_;
  std::deque<std::string> unwritten_;  // the commands of the slots from `written_` on
  std::uint64_t first_number_ = 0;     // of the first slot, counted from the connection's start
  std::size_t queued_size_ = 0;
  std::size_t written_ = 0;       // the slots whose commands the stream has taken whole
  std::size_t written_part_ = 0;  // of the next

  scanner scanner_;
  std::size_t unread_ = 0;    // what was left in the stream's buffer
  std::size_t scanned_ = 0;   // of that
  bool is_skipping_ = false;  // a reply that is too large

  idle_rule idle_rule_ = idle_rule::stay;
  int quiet_ticks_ = 0;
  bool has_progressed_ = false;  // since the last tick
  bool is_patient_ = false;

  canceller stop_opening_;
  xfuture<net::stream> opening_;
  xfuture<void> readable_;
  xfuture<void> writable_;
  xfuture<void> tick_;
  trigger when_open_{&pipeline::on_open};
  trigger when_readable_{&pipeline::on_readable};
  trigger when_writable_{&pipeline::on_writable};
  trigger when_due_{&pipeline::on_tick};
};

}  // namespace xf::redis::detail
