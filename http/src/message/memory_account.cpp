#include "http/internal/memory_account.hpp"

#include <algorithm>
#include <memory>

#include "core/internal/platform.hpp"
#include "http/internal/status_error.hpp"

namespace xf::http::detail {
namespace {

// Below `beside_a_large_request`, so that requests which have paused at this point leave room for one to finish.
constexpr std::size_t connection_pressure_from = std::size_t{12} * 1024 * 1024;

// The last quarter of a budget is for peers that hold little: no more than this part of what is left.
constexpr std::size_t parts_of_the_rest = 512;

constexpr std::string_view connection_is_full = "the requests of this connection hold too much memory";
constexpr std::string_view budget_is_full = "the memory that peers may use (max_memory) is used up";

}  // namespace

void retain(memory_account& account) noexcept { account.handles_.add(); }

void release(memory_account& account) noexcept {
  if (account.handles_.drop()) delete &account;
}

// The rest is for what no peer is charged for: the program, stacks, the allocator's slack and the user's own data.
void memory_budget::set_limit(std::size_t limit) {
  most = limit != 0 ? limit : xf::detail::platform::memory_limit() / 3;
}

account_handle memory_account::make_budget(std::size_t limit, memory_budget::owner kept_by) {
  return account_handle::adopt(new memory_account(level::shared, {}, std::make_unique<memory_budget>(limit, kept_by)));
}

account_handle memory_account::make(level kind, account_handle above) {
  if (!above) return {};
  return account_handle::adopt(new memory_account(kind, std::move(above), nullptr));
}

memory_account::~memory_account() {
  if (above_ && used() != 0) above_->subtract(used());
}

const memory_account& memory_account::of_peer() const noexcept {
  return above_ && above_->kind_ == level::connection ? *above_ : *this;
}

bool memory_account::connection_is_crowded() const noexcept {
  return of_peer().kind_ == level::connection && of_peer().used() > connection_pressure_from;
}

bool memory_account::budget_has_room(std::size_t more) const noexcept {
  const std::size_t limit = budget_.limit();
  const std::size_t left = limit - std::min(limit, budget_.used.load(std::memory_order_relaxed));
  return left >= more + (limit / 4) || of_peer().used() + more <= left / parts_of_the_rest;
}

// Threads that ask at once can each be allowed the same room, so a limit can be passed by one charge for each thread.
std::optional<refusal_cause> memory_account::objection(std::size_t more) const noexcept {
  const std::size_t held = of_peer().used();
  const std::size_t by_others = kind_ == level::request ? held - std::min(held, used()) : held;
  if (held + more > connection_limit && by_others > beside_a_large_request) return refusal_cause::connection_memory;
  return budget_has_room(more) ? std::nullopt : std::optional(refusal_cause::memory);
}

void memory_account::add(std::size_t size) noexcept {
  for (memory_account* each = this; each->kind_ != level::shared; each = each->above_.get()) {
    each->used_.fetch_add(size, std::memory_order_relaxed);
  }
  budget_.used.fetch_add(size, std::memory_order_relaxed);
}

void memory_account::subtract(std::size_t size) noexcept {
  memory_account* each = this;
  for (; each->kind_ != level::shared; each = each->above_.get())
    each->used_.fetch_sub(size, std::memory_order_relaxed);
  each->given_back_.fetch_add(size, std::memory_order_relaxed);
  budget_.used.fetch_sub(size, std::memory_order_relaxed);
}

xf::error memory_refusal(refusal_cause cause) noexcept {
  return status_error(503, error_kind::again,
                      cause == refusal_cause::connection_memory ? connection_is_full : budget_is_full);
}

bool is_memory_refusal(const xf::error& failure) noexcept {
  return failure.message().ends_with(connection_is_full) || failure.message().ends_with(budget_is_full);
}

xf::error memory_account::refusal(refusal_cause cause) const noexcept {
  if (budget_.kept_by == memory_budget::owner::server) return memory_refusal(cause);
  return {error_kind::again, "",
          cause == refusal_cause::connection_memory
              ? "the answers on this connection hold their whole share of the client's max_memory"
              : "the memory that servers may make the client hold (max_memory) is used up"};
}

std::optional<refusal_cause> memory_charge::try_set(std::size_t size) noexcept {
  const std::optional<refusal_cause> cause =
      account_ && size > size_ ? account_->objection(size - size_) : std::nullopt;
  cause ? account_->budget().count(*cause) : set(size);
  return cause;
}

bool memory_charge::try_set_lasting(std::size_t size) noexcept {
  const bool grows = account_ && size > size_;
  if (grows && (size > account_->budget().limit() / 8 || !account_->budget_has_room(size - size_))) return false;
  set(size);
  return true;
}

void memory_charge::change(std::size_t size) noexcept {
  const std::size_t before = std::exchange(size_, size);
  if (account_) size > before ? account_->add(size - before) : account_->subtract(before - size);
}

}  // namespace xf::http::detail
