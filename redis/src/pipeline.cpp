#include "redis/src/pipeline.hpp"

#include <map>
#include <mutex>

#include <xfuture/core.hpp>

#include "redis/src/access.hpp"
#include "redis/src/command_kind.hpp"
#include "redis/src/errors.hpp"
#include "redis/src/own_thread.hpp"

namespace xf::redis::detail {
namespace {

// What a waiting call costs beside its command, so that tiny ones are bounded too.
constexpr std::size_t slot_overhead = 256;
// Silence is counted in ticks, so that a call reads no clock, and a loop that was held up blames nothing on Redis.
constexpr int ticks_in_a_timeout = 4;

error handled_error() noexcept { return error::from_exception(std::current_exception()); }

/// How a cancellation finds its pipeline, which may have gone meanwhile. Few calls are cancelled, so this is cheaper
/// than a shared pointer in each.
struct pipeline_directory {
  std::mutex mutex;
  std::map<std::uint64_t, std::weak_ptr<pipeline>> by_serial;
  std::uint64_t latest_serial = 0;
};

// Never destroyed, since a client may be a global too.
pipeline_directory& directory() {
  static auto* const all = new pipeline_directory;
  return *all;
}

}  // namespace

void report(pending_call& call, std::string_view wire) noexcept {
  try {
    try {
      wire.starts_with('-') ? call.fail(server_error(call.describe(), wire)) : call.resolve(wire);
    } catch (const exception& misfit) {
      call.fail(error(misfit.error().kind(), call.describe(), {}, misfit.error()));
    }
  } catch (...) {
    call.fail(handled_error());
  }
}

pipeline::pipeline(std::shared_ptr<const settings> server, pipeline_hooks hooks)
    : server_(std::move(server)), hooks_(std::move(hooks)) {}

pipeline::~pipeline() {
  const std::lock_guard guard(directory().mutex);
  directory().by_serial.erase(serial_);
}

std::shared_ptr<pipeline> pipeline::start(std::shared_ptr<const settings> server, xfuture<net::stream> opening,
                                          pipeline_hooks hooks) {
  auto made = std::make_shared<pipeline>(std::move(server), std::move(hooks));
  {
    const std::lock_guard guard(directory().mutex);
    made->serial_ = ++directory().latest_serial;
    directory().by_serial.emplace(made->serial_, made);
  }
  made->stop_opening_ = opening.canceller();
  made->opening_ = shield(std::move(opening));  // from a stopping loop, until the tasks that may need it have ended
  if (!made->arm(made->when_open_, made->opening_)) made->run(&pipeline::on_open);
  return made;
}

void pipeline::trigger::fire(watch& self) noexcept {
  auto& fired = static_cast<trigger&>(self);
  const std::shared_ptr<pipeline> kept = std::move(fired.owner);
  kept->run(fired.step);
}

bool pipeline::arm(trigger& which, const any_future& awaited) noexcept {
  if (awaited.add_watch(which) != watch_status::pending) return false;
  which.owner = shared_from_this();
  return true;
}

void pipeline::run(void (pipeline::*step)()) noexcept {
  try {
    (this->*step)();
  } catch (...) {
    fail(handled_error());
  }
}

void pipeline::retire() noexcept {
  is_retired_ = true;
  tidy();
}

void pipeline::close() noexcept {
  if (!failure_) end(error(error_kind::closed, "Redis", "the connection is closed"));
}

void pipeline::fail(const error& why) noexcept {
  if (failure_) return;
  const std::shared_ptr<pipeline> kept = shared_from_this();
  end(why);
  if (hooks_.on_failure) hooks_.on_failure(why);
}

void pipeline::end(const error& why) noexcept {
  const std::shared_ptr<pipeline> kept = shared_from_this();
  failure_ = why;
  stop_opening_.cancel();
  tick_.cancel();
  if (stream_.valid()) stream_.abort();  // what it still holds is of calls that are about to fail
  while (!slots_.empty()) {
    const bool was_sent = written_ != 0;
    pending_call* const call = take_first().call;
    if (call == nullptr) continue;
    try {
      call->fail(was_sent ? unanswered(call->describe(), why) : not_sent(call->describe(), why));
    } catch (...) {
      call->fail(handled_error());
    }
  }
}

// Any call to the stream first starts the loop's deferred operations, whose listeners may come here. So that must
// happen before a place in the queue is in hand.
void pipeline::let_listeners_run() const {
  if (stream_.valid() && !failure_) stream_.buffer();
}

std::optional<error> pipeline::refusal(const command& asked) const noexcept {
  if (failure_) return failure_;
  const std::size_t size = access::wire_of(asked).size();
  if (size > server_->max_queued) return error(error_kind::range, "queue it", "it is larger than max_queued");
  if (queued_size_ + size <= server_->max_queued) return std::nullopt;
  return error(error_kind::again, "queue it", "the commands that await their replies fill max_queued");
}

void pipeline::submit(command&& asked, owned_call call) {
  let_listeners_run();
  if (const std::optional<error> why = refusal(asked)) {
    const bool is_too_large = !failure_ && why->kind() == error_kind::range;
    call->fail(is_too_large ? error(why->kind(), call->describe(), {}, *why) : not_sent(call->describe(), *why));
    return call.release()->ready({});
  }
  const auto on_cancel = [serial = serial_, number = first_number_ + slots_.size()] { cancel_call(serial, number); };
  enqueue(asked, call.get(), reply_use::for_call);
  call.release()->ready(on_cancel);
}

xfuture<reply> pipeline::call(command asked) {
  return launch<reply>([&](owned_call made) {
    made->set_name(name_of(asked));
    submit(std::move(asked), std::move(made));
  });
}

void pipeline::send(command asked) {
  let_listeners_run();
  if (const std::optional<error> why = refusal(asked)) return fail(*why);
  enqueue(asked, nullptr, reply_use::must_succeed);
}

// If it throws, it has done nothing. Once the slot is there, a fault ends the pipeline, which reports to the call.
void pipeline::enqueue(command& asked, pending_call* call, reply_use use) {
  const std::string_view wire = access::wire_of(asked);
  if (slots_.empty()) has_progressed_ = true;
  slots_.push_back({call, static_cast<std::uint32_t>(wire.size()), use});
  queued_size_ += wire.size() + slot_overhead;
  try {
    const std::size_t taken = stream_.valid() && unwritten_.empty() ? stream_.try_send(wire) : 0;
    if (taken == wire.size()) {
      ++written_;
    } else {
      written_part_ += taken;
      unwritten_.push_back(access::take_wire(asked));
      write();
    }
    keep_time();
  } catch (...) {
    fail(handled_error());
  }
}

void pipeline::write() {
  while (stream_.valid() && !failure_ && when_writable_.owner == nullptr && !unwritten_.empty()) {
    const std::string_view rest = std::string_view(unwritten_.front()).substr(written_part_);
    const std::size_t taken = stream_.try_send(rest);
    if (taken != 0 && written_ == 0) has_progressed_ = true;
    written_part_ += taken;
    if (taken == rest.size()) {
      unwritten_.pop_front();
      ++written_;
      written_part_ = 0;
    } else {
      writable_ = stream_.wait(net::stream_condition::writable);
      if (!arm(when_writable_, writable_)) writable_.get();
    }
  }
}

void pipeline::on_writable() {
  writable_.get();
  let_listeners_run();
  write();
}

void pipeline::cancel_call(std::uint64_t serial, std::uint64_t number) {
  std::shared_ptr<pipeline> self;
  {
    const std::lock_guard guard(directory().mutex);
    const auto found = directory().by_serial.find(serial);
    if (found != directory().by_serial.end()) self = found->second.lock();
  }
  if (self != nullptr) tell(self->home_, [self, number] { self->withdraw(number); });
}

void pipeline::withdraw(std::uint64_t number) noexcept {
  if (failure_ || number < first_number_) return;
  const std::size_t index = number - first_number_;
  slot& own = slots_[index];
  pending_call* const call = std::exchange(own.call, nullptr);
  if (call == nullptr) return;
  own.use = reply_use::dropped;
  if (index > written_ || (index == written_ && written_part_ == 0)) {
    own.use = reply_use::never_comes;
    queued_size_ -= std::exchange(own.size, 0);
    std::string().swap(unwritten_[index - written_]);
  }
  tidy();
  call->cancel();
}

pipeline::slot pipeline::take_first() noexcept {
  const slot first = slots_.front();
  slots_.pop_front();
  ++first_number_;
  if (written_ != 0) {
    --written_;
  } else if (!unwritten_.empty()) {
    unwritten_.pop_front();
  }
  queued_size_ -= first.size + slot_overhead;
  return first;
}

void pipeline::tidy() noexcept {
  while (!slots_.empty() && slots_.front().use == reply_use::never_comes) take_first();
  if (is_retired_ && slots_.empty()) close();
}

void pipeline::on_open() {
  net::stream opened = std::exchange(opening_, {}).get();
  if (failure_) return;
  stream_ = std::move(opened);
  readable_ = stream_.wait(net::stream_condition::readable);
  let_listeners_run();
  write();
  keep_time();
  if (!arm(when_readable_, readable_)) on_readable();
}

void pipeline::on_readable() {
  do {
    readable_.get();
    if (!failure_) take_input();
    if (failure_) return;
    readable_ = stream_.wait(net::stream_condition::readable);
  } while (!arm(when_readable_, readable_));
}

void pipeline::take_input() {
  std::string_view rest = stream_.buffer();
  if (rest.size() == unread_) throw exception(error_kind::closed, "read from Redis", "it closed the connection");
  has_progressed_ = true;
  const std::size_t size = rest.size();
  while (!failure_ && !rest.empty()) {
    scanned_ += scanner_.scan(rest.substr(scanned_));
    if (!is_skipping_ && scanned_ + scanner_.least_due() > server_->max_reply) refuse_large_reply();
    if (failure_ || (!is_skipping_ && !scanner_.is_done())) break;
    const std::string_view wire = rest.substr(0, std::exchange(scanned_, 0));
    rest.remove_prefix(wire.size());
    if (!scanner_.is_done()) break;
    scanner_ = {};
    take_reply(std::exchange(is_skipping_, false) ? std::string_view() : wire);
  }
  if (failure_) return;
  unread_ = rest.size();
  if (unread_ != size) stream_.consume(size - unread_);
  if (unread_ != 0) stream_.pullup(unread_ + 1);
}

// Its bytes are dropped as they come, so the other calls on the connection lose nothing.
void pipeline::refuse_large_reply() {
  const std::string limit = std::to_string(server_->max_reply) + " bytes";
  if (hooks_.on_message || written_ == 0) {
    throw exception(error_kind::range, "read from Redis", "a message is larger than " + limit);
  }
  is_skipping_ = true;
  slot& first = slots_.front();
  if (first.call == nullptr) return;
  const error why(error_kind::range, first.call->describe(), "it ran, but its reply passes the max_reply of " + limit);
  first.use = reply_use::dropped;
  std::exchange(first.call, nullptr)->fail(why);
}

void pipeline::take_reply(std::string_view wire) {
  if (hooks_.on_message && take_message(wire)) return;
  const bool is_error = wire.starts_with('-');
  if (is_error && (written_ == 0 || slots_.front().use == reply_use::must_succeed)) server_error("Redis", wire).raise();
  if (written_ == 0) throw exception(error_kind::protocol, "read from Redis", "it sent a reply to no command");
  // After a failover this server is a replica, and its name leads to the new primary.
  if (is_error && wire.starts_with("-READONLY ")) is_retired_ = true;
  if (pending_call* const call = take_first().call) report(*call, wire);
  tidy();
}

bool pipeline::take_message(std::string_view wire) const {
  const bool has_pattern = wire.starts_with("*4\r\n$8\r\npmessage\r\n");
  if (!has_pattern && !wire.starts_with("*3\r\n$7\r\nmessage\r\n")) return false;
  decoder words(wire);
  words.take_list();
  words.take_text();
  const std::string_view pattern = has_pattern ? words.take_text() : std::string_view();
  const std::string_view channel = words.take_text();
  hooks_.on_message(pattern, channel, words.take_text());
  return true;
}

void pipeline::set_idle_rule(idle_rule rule) noexcept {
  idle_rule_ = rule;
  has_progressed_ = true;
  run(&pipeline::keep_time);
}

void pipeline::keep_time() {
  if (when_due_.owner != nullptr || failure_ || !stream_.valid()) return;
  tick_ = sleep(server_->timeout / ticks_in_a_timeout);
  if (!arm(when_due_, tick_)) tick_.get();
}

void pipeline::on_tick() {
  if (failure_) return;
  tick_.get();
  quiet_ticks_ = std::exchange(has_progressed_, false) ? 0 : quiet_ticks_ + 1;
  if (is_patient_ || (slots_.empty() && idle_rule_ == idle_rule::stay)) return;
  if (quiet_ticks_ >= ticks_in_a_timeout) return slots_.empty() ? close() : fail(silence());
  if (slots_.empty() && idle_rule_ == idle_rule::ping && quiet_ticks_ != 0) {
    command ping("PING");
    let_listeners_run();
    if (!failure_) enqueue(ping, nullptr, reply_use::dropped);
  }
  keep_time();
}

}  // namespace xf::redis::detail
