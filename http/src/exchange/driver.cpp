#include "http/src/exchange/driver.hpp"

#include <algorithm>
#include <utility>

namespace xf::http::detail {
namespace {

// A smaller piece is copied, so that it does not keep a whole block of input alive.
constexpr std::size_t smallest_shared_piece = 4096;

input_end end_of(const net::detail::stream_core& io) noexcept {
  if (!io.input_over()) return input_end::open;
  return io.input_finished() && !io.closed_locally() ? input_end::finished : input_end::broken;
}

}  // namespace

driver::driver(const net::stream& transport, std::unique_ptr<detail::machine> protocol, listener& told,
               const account_handle& account)
    : transport_(transport),
      io_(*xf::detail::access::core_of(transport)),
      machine_(std::move(protocol)),
      listener_(told),
      given_account_(account),
      last_turn_(io_.loop().now()) {
  if (machine_->multiplexes()) open_account();
}

driver::~driver() {
  if (is_tight_ && !gave_up_transport_) io_.read_little(false);
}

void driver::turn_soon() noexcept {
  needs_round_ = true;
  if (!in_turn_) io_.notify_soon();
}

// Another round follows whenever an exchange or the machine has done something, which the input and the room limit.
void driver::take_turn() noexcept {
  in_turn_ = true;
  starts_in_turn_ = 0;
  follow_budget();
  follow_transport();
  end_flushed();
  due_.splice(due_next_turn_);
  try {
    message_event event;
    do {
      receive(event);
      needs_round_ = !due_.empty();
      run_due();
      if (gave_up_transport_) return;
      if (!machine_->multiplexes()) continue;
      const std::uint64_t before = machine_->written();
      machine_->write_queued();
      if (machine_->written() != before) needs_round_ = true;
    } while (needs_round_);
    flush();
    charge_memory();
  } catch (...) {
    io_.fail(xf::detail::current_error());
    io_.consume(io_.input().size());
    for (exchange& each : exchanges_) each.cancel_stream();
  }
  in_turn_ = false;
  if (has_lost_output()) end_flushed();

  if (machine_->ending() == connection_ending::abort && !io_.closed_locally()) {
    if (machine_->failure()) io_.fail(*machine_->failure());
    io_.abort();
  }
  if (!due_.empty() || !due_next_turn_.empty()) io_.notify_soon();
  if (!due_when_sent_.empty() || awaits_flush() || holds_memory() || room() == 0) io_.notify_when_sent();
}

void driver::follow_transport() noexcept {
  const clock::time_point now = io_.loop().now();
  if (now > last_turn_) machine_->pass_time(now - std::exchange(last_turn_, now));
  machine_->set_room(io_.accepts_output() ? room() : 0);

  const std::uint64_t moved = machine_->written() - machine_->output_size();
  if (flushed_ != moved && !has_lost_output()) {
    const std::uint64_t flushed = moved - std::min<std::uint64_t>(moved, io_.output().size() + io_.output_below());
    flushed_ = std::max(flushed_, flushed);
  }
  // The queue may also hold what an earlier driver wrote, or what a layer below has only just taken.
  due_.splice(due_when_sent_);

  const auto state =
      static_cast<std::uint8_t>(int{io_.input_over()} + int{!io_.accepts_output()} + int{io_.lost_output()} +
                                int{io_.closed_locally()} + int{io_.released()});
  if (std::exchange(transport_state_, state) != state) wake_all();
}

// While the budget is tight, what a layer such as TLS has taken counts too.
std::size_t driver::room() const noexcept {
  if (!is_tight_) return io_.room();
  return std::min(io_.room(), least_charged - std::min(least_charged, io_.output().size() + io_.output_below()));
}

// With multiplexing, a download that fills the queue must not keep other requests from starting.
bool driver::is_backed_up() const noexcept {
  if (!machine_->multiplexes()) return !machine_->has_room() && io_.accepts_output();
  const std::size_t high_water = is_tight_ ? 2 * least_charged : io_.limits().high_water;
  return machine_->output_size() + io_.output().size() >= 2 * high_water || held_.output >= most_queued_output;
}

void driver::end_flushed() noexcept {
  while (exchange* const first = flushing_.front()) {
    if (first->unsent() != 0 && !has_lost_output()) return;
    first->on_flushed(first->unsent() != 0);
    delete first;
  }
}

// It reads even when it cannot write. Two peers that both paused would wait for each other, and a reset must get in.
inline void driver::receive(message_event& event) {
  for (bool has_told = false;;) {
    const std::string_view input = io_.input();
    const std::size_t used = machine_->next(input, end_of(io_), event);
    if (used != 0 && machine_->multiplexes() && !std::exchange(has_told, true)) listener_.on_input();
    if (event.kind == event_kind::data && used == input.size() &&
        event.data.size() >= std::max(smallest_shared_piece, input.size() / 2)) {
      const auto offset = static_cast<std::size_t>(event.data.data() - input.data());
      static_cast<exchange*>(event.stream->user)
          ->note_data(io_.take(used).slice(offset, event.data.size()), event.last);
      continue;
    }
    if (event.kind > event_kind::paused) dispatch(event);
    if (used != 0) io_.consume(std::min(used, io_.input().size()));
    if (event.kind == event_kind::need_more) io_.want_input(io_.input().size() + 1);
    // Without multiplexing, nothing follows a whole message until its exchange has had a turn.
    if (event.kind <= event_kind::paused || (event.last && !machine_->multiplexes())) return;
  }
}

void driver::dispatch(message_event& event) {
  if (event.kind == event_kind::pong) return listener_.on_pong();
  if (event.stream->user == nullptr) return listener_.on_request(stream_handle(event.stream), event);
  static_cast<exchange*>(event.stream->user)->note(event);
}

inline void driver::run_due() noexcept {
  xf::detail::list<due_node> now;
  now.splice(due_);
  while (auto* const next = static_cast<exchange*>(now.pop_front())) {
    if (next->take_turn()) delete next;
  }
}

void driver::flush() {
  if (machine_->output_size() == 0) return;
  if (io_.accepts_output()) {
    machine_->move_output(io_.output());
    return io_.flush_soon();
  }
  machine_->drop_output();
  if (!std::exchange(dropped_output_, true)) wake_all();
}

void driver::give_up_transport() {
  flush();
  io_.set_observer(nullptr);
  io_.read_little(false);
  gave_up_transport_ = true;
}

void driver::wake_all() noexcept {
  for (exchange& each : exchanges_) each.wake();
}

}  // namespace xf::http::detail
