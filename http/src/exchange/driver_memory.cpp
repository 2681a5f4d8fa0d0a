#include <utility>

#include "http/src/exchange/driver.hpp"

namespace xf::http::detail {
namespace {

// Below this, a connection is not reset even if the budget is overdrawn.
constexpr std::size_t always_tolerated = std::size_t{64} * 1024;

}  // namespace

void driver::open_account() {
  const bool is_shared = given_account_ && given_account_->kind() == memory_account::level::shared;
  charge_ = memory_charge(is_shared ? memory_account::make(memory_account::level::connection, given_account_)
                                    : given_account_);
}

void driver::recount(memory_count& counted, memory_count now) noexcept {
  const bool was_backed_up = held_.output >= most_queued_output;
  held_.all += now.all - counted.all;
  held_.output += now.output - counted.output;
  counted = now;
  if (!was_backed_up || held_.output >= most_queued_output) return;
  due_.splice(due_when_sent_);
  turn_soon();
}

// What is in these buffers cannot be refused piece by piece, so as a last resort the whole connection is.
void driver::charge_memory() {
  std::size_t held = held_.all + machine_->held_input() + io_.input().size() + io_.memory_below();
  if (io_.output().size() >= (holds_memory() ? 1 : least_charged)) held += io_.output().memory();
  held -= held % least_charged;
  if (held == charge_.size() || !given_account_) return;
  if (!charge_.account()) open_account();
  memory_budget& budget = given_account_->budget();
  const bool is_too_much = held > charge_.size() && held > always_tolerated && budget.is_overdrawn();
  charge_.set(held);
  if (!is_too_much || io_.failure()) return;
  budget.count(refusal_cause::memory);
  given_account_->refusal(refusal_cause::memory).raise();
}

void driver::follow_budget() noexcept {
  if (!given_account_) return;
  if (std::exchange(is_tight_, given_account_->budget().is_tight()) != is_tight_) steer_reading();
  if (machine_->multiplexes()) machine_->set_frugal(account()->is_under_pressure());
}

bool driver::budget_allows(std::size_t more) noexcept {
  const std::size_t uncharged = held_.all - std::min(held_.all, charge_.size());
  if (!given_account_ || account()->budget_has_room(uncharged + more)) return true;
  given_account_->budget().count(refusal_cause::memory);
  return false;
}

// With multiplexing the stream's window does this, and the connection must be read on for the others.
void driver::note_reader_behind(bool is_behind) noexcept {
  if (!machine_->multiplexes() && std::exchange(reader_is_behind_, is_behind) != is_behind) steer_reading();
}

void driver::steer_reading() noexcept {
  if (!gave_up_transport_) io_.read_little(is_tight_ || reader_is_behind_);
}

void driver::wake_held_back() noexcept {
  if (std::exchange(holds_body_back_, false)) wake_all();
}

}  // namespace xf::http::detail
