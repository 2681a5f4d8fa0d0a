#include <xfuture/core/combinators.hpp>

#include <algorithm>
#include <array>
#include <memory>

#include "core/internal/ending.hpp"
#include "core/internal/wait_link.hpp"

namespace xf::detail {
namespace {

std::string_view name_of(combining rule) noexcept {
  static constexpr std::array<std::string_view, 5> names = {"any", "race", "all", "gather", "first"};
  return names[static_cast<std::size_t>(rule)];
}

}  // namespace

std::optional<error> check_source_count(combining rule, std::size_t count) noexcept {
  static_assert(max_sources == 1048576);
  if (count > max_sources) return error(error_kind::range, name_of(rule), "there are more than 1048576 sources");
  if (count == 0 && rule != combining::all && rule != combining::gather) {
    return error(error_kind::argument, name_of(rule), "there is no source to wait for");
  }
  return std::nullopt;
}

combination::combination(combining rule, std::size_t capacity)
    : cancel_hook(on_cancel),
      rule_(rule),
      capacity_(std::max<std::size_t>(capacity, 1)),
      slots_(static_cast<slot*>(pool_allocate(capacity_ * sizeof(slot)))) {}

combination::~combination() {
  std::destroy_n(slots_, size_);
  pool_free(slots_, capacity_ * sizeof(slot));
  if (out_ != nullptr) out_->release_promise();
}

std::span<combination::slot> combination::slots() const noexcept { return {slots_, size_}; }

void combination::add(any_future source) noexcept {
  if (!source.valid()) {
    return refuse(error(error_kind::argument, name_of(rule_), "a future is empty: a default one, or moved from"));
  }
  if (source.done() && is_decisive(source)) outcome_known_ = true;
  std::construct_at(slots_ + size_++, *this, std::move(source));
}

void combination::refuse(const error& why) noexcept {
  if (!refusal_) refusal_ = why;
  outcome_known_ = true;
}

void combination::refuse_empty_callable() noexcept {
  refuse(error(error_kind::argument, name_of(rule_), "a callable is empty"));
}

void combination::show(wait_link& link) const {
  link.has_operation = true;
  link.bound = waits_for_losers();
  link.description = name_of(rule_);
  for (const slot& each : slots()) {
    if (!each.source.done()) link.sources.emplace_back(access::state_of(each.source));
  }
}

void combination::listen() noexcept {
  if (refusal_ && !waits_for_losers()) return let_go();
  if (refusal_) decide(by_cancellation);
  out_->set_sources(*this);
  for (slot& each : slots()) {
    if (!waits_for_losers() && winner() != undecided) break;
    access::state_of(each.source)->set_supervisor(this_thread.loop, supervision::relayed);
    holds_.fetch_add(1, std::memory_order_relaxed);
    if (each.source.add_watch(each) == watch_status::pending) continue;
    holds_.fetch_sub(1, std::memory_order_relaxed);
    on_source_ended(each);
  }
  out_->add_hook(*this);
  act_once_listening_and_decided();
  let_go();
}

bool combination::is_decisive(const any_future& candidate) const noexcept {
  if (waits_for_losers()) return has_value(candidate) == (rule_ == combining::first);
  return rule_ != combining::all;
}

void combination::on_source_ended(watch& node) noexcept {
  auto& ended = static_cast<slot&>(node);
  combination& self = ended.owner;
  if (self.is_decisive(ended.source)) self.decide(static_cast<std::size_t>(&ended - self.slots_));
}

void combination::on_watch_released(watch& node) noexcept { static_cast<slot&>(node).owner.let_go(); }

void combination::on_cancel(cancel_hook& hook) noexcept {
  auto& self = static_cast<combination&>(hook);
  std::uint32_t holds = self.holds_.load(std::memory_order_relaxed);
  do {
    if (holds == 0) return;  // another thread is ending it, and waits for this hook to return
  } while (!self.holds_.compare_exchange_weak(holds, holds + 1, std::memory_order_relaxed));
  self.waits_for_losers() ? self.cancel_sources() : self.decide(by_cancellation);
  self.let_go();
}

void combination::decide(std::size_t verdict) noexcept {
  std::size_t expected = undecided;
  if (verdict_.compare_exchange_strong(expected, verdict, std::memory_order_relaxed)) act_once_listening_and_decided();
}

// A source may decide on its own thread while watches are still being added. Whichever side comes second acts.
void combination::act_once_listening_and_decided() noexcept {
  if (!listening_or_decided_.exchange(true, std::memory_order_acq_rel)) return;
  if (!waits_for_losers()) {
    for (slot& each : slots()) each.source.detach_watch(each);
  }
  if (rule_ != combining::any || winner() == by_cancellation) cancel_sources();
}

void combination::cancel_sources() const noexcept {
  for (const slot& each : slots()) each.source.cancel();
}

void combination::let_go() noexcept {
  if (holds_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  state_base& out = *out_;
  out.forget_source();
  out.remove_hook(*this);  // whose lock also waits for a running `inspect()`
  // Only the collector of the ownership graph can have claimed it first.
  const future_state ending = out.claim() ? conclude() : future_state::pending;
  out_ = nullptr;
  delete this;
  if (ending != future_state::pending) out.publish(ending);
  out.release_promise();
}

future_state combination::conclude() noexcept {
  if (rule_ == combining::first) skip_failures();
  if (refusal_) return store_failure(*out_, *refusal_);
  if (winner() == by_cancellation) return future_state::cancelled;
  if (rule_ == combining::gather && winner() != undecided) {
    return store_ending(*out_, *access::state_of(source(winner())));
  }
  if (rule_ == combining::first && winner() == undecided) return conclude_without_a_value();
  try {
    return store_result();
  } catch (...) {
    return store_failure(*out_, current_error());
  }
}

future_state combination::conclude_without_a_value() noexcept {
  std::optional<error> cause;
  for (const slot& each : slots()) {
    const error why = access::state_of(each.source)->read_error();
    if (confirms_cancel(*out_, why)) return future_state::cancelled;
    const future_state ending = each.source.state();
    if (!cause && ending != future_state::cancelled && ending != future_state::closed) cause = why;
  }
  if (!cause) return source(0).state();
  out_->store_error(error(cause->kind(), "first", "no source gave a value", *cause));
  return future_state::failed;
}

// Reading them keeps them out of the log.
void combination::skip_failures() const noexcept {
  for (const slot& each : slots()) {
    if (each.source.state() == future_state::failed) access::state_of(each.source)->read_error();
  }
}

picking::picking(combining rule, std::size_t capacity) : combination_of(rule, capacity) {}

future_state picking::store_result() { return out().store_value(pick{winner(), std::move(source(winner()))}); }

listing::listing(combining rule, std::size_t capacity) : combination_of(rule, capacity) { ended_.reserve(capacity); }

future_state listing::store_result() {
  for (std::size_t index = 0; index < size(); ++index) ended_.push_back(std::move(source(index)));
  return out().store_value(std::move(ended_));
}

}  // namespace xf::detail
