#include "api/src/acme/renewal.hpp"

#include <algorithm>

#include <xfuture/core.hpp>

namespace xf::api::detail {
namespace {

constexpr std::size_t most_orders_at_once = 4;
constexpr std::chrono::minutes order_timeout(5);
// Timers do not follow the time of day, which may jump.
constexpr clock::duration longest_rest = std::chrono::minutes(10);

using name_list = std::vector<managed_name*>;

struct setback {
  error cause;
  clock::duration asked_pause;
};

// The exception that is being handled, unless that came of a request to cancel.
setback current_setback() {
  if (this_task::token().requested()) confirm_cancel();
  try {
    throw;
  } catch (const acme_refusal& refusal) {
    return {refusal.error(), refusal.pause};
  } catch (...) {
    return {error::from_exception(std::current_exception()), {}};
  }
}

/// Does the work for the names that are due. It borrows the state.
class renewer {
 public:
  explicit renewer(acme_state& state) : state_(state) {
    if (const std::optional<metric_registry>& metrics = state.options.metrics) {
      expiry_ = tls::expiry_gauge(*metrics);
      const counter attempts =
          metrics->counter("acme_attempts_total", "Attempts to get and store a name's certificate.", {"outcome"});
      successes_ = attempts.with("ok");
      failures_ = attempts.with("failed");
    }
  }

  void report_expiry(const managed_name& managed) const {
    if (!state_.options.metrics) return;
    const std::optional<tls::certificate> served = managed.certificate();
    const std::int64_t seconds = served ? served->valid_until().time_since_epoch().count() : 0;
    expiry_.with(managed.name, "acme").set(static_cast<double>(seconds));
  }

  xfuture<void> attend_to(name_list due) {
    try {
      const storage_lock held = co_await state_.storage.lock();
      due = co_await left_after_storage(due);
      if (due.empty()) co_return;
      const jwt_key key = co_await state_.storage.account_key();
      authority issuer(state_.options, key);
      co_await issuer.sign_in();
      co_await xf::for_each(due, most_orders_at_once, [&](managed_name* each) { return renew(issuer, *each); });
    } catch (...) {
      back_off(due, current_setback());
    }
  }

 private:
  // Another process may have done the work, and an earlier attempt may have failed only to store.
  xfuture<name_list> left_after_storage(const name_list& due) {
    name_list left;
    for (managed_name* const each : due) {
      const auto stored = co_await xf::blocking([&] { return state_.storage.load(each->name); });
      if (stored && each->adopt(*stored)) report_expiry(*each);
      if (each->needs_order()) {
        left.push_back(each);
      } else if (each->unstored().empty()) {
        each->note_success();
      } else {
        co_await store(*each);
      }
    }
    co_return left;
  }

  xfuture<void> renew(authority& issuer, managed_name& managed) {
    try {
      const std::vector<acme_challenge> challenges = managed.in_order_of_promise(state_.options.challenges);
      const issued_certificate issued =
          co_await xf::timeout(order_certificate(issuer, state_.board, managed.name, challenges), order_timeout);
      managed.note_issued(issued);
      report_expiry(managed);
    } catch (...) {
      back_off({&managed}, current_setback());
      co_return;
    }
    co_await store(managed);
  }

  xfuture<void> store(managed_name& managed) {
    try {
      co_await state_.storage.store(managed.name, managed.unstored());
      managed.note_stored();
      // Without a pause, a clock that is far ahead would order one certificate after another.
      if (managed.needs_order()) {
        throw exception(error_kind::state, "", "the new certificate is due already, so check this machine's clock");
      }
      managed.note_success();
      successes_.add();
      log_info("got a certificate", {{"name", managed.name}});
    } catch (...) {
      back_off({&managed}, current_setback());
    }
  }

  // One line for them all, since an outage would otherwise write one for each name.
  void back_off(const name_list& failed, const setback& why) const {
    clock::duration soonest = clock::duration::max();
    for (managed_name* const each : failed) {
      soonest = std::min(soonest, each->note_failure(state_.options.failure_pause, why.asked_pause));
    }
    failures_.add(static_cast<double>(failed.size()));
    std::string names = failed.front()->name;
    if (failed.size() > 1) names += " and " + std::to_string(failed.size() - 1) + " more";
    const bool is_served = failed.size() == 1 && !failed.front()->unstored().empty() && !failed.front()->needs_order();
    log_error(
        is_served ? "a certificate is served, but could not be stored" : "could not get a certificate",
        {{"name", names}, {"retry_in", std::chrono::ceil<std::chrono::milliseconds>(soonest)}, {"error", why.cause}});
  }

  acme_state& state_;
  gauge expiry_;
  counter successes_;
  counter failures_;
};

}  // namespace

xfuture<void> keep_renewed(std::shared_ptr<acme_state> state) {
  if (!has_loop()) throw exception(error_kind::state, "acme", "this thread has no loop");
  renewer worker(*state);
  for (const auto& [name, managed] : state->names) {
    // Whoever reloads may have mended the cause.
    managed->shorten_pause(state->options.failure_pause);
    worker.report_expiry(*managed);
  }
  co_await xf::blocking([&] {
    for (const auto& each : state->names) {
      if (state->storage.lacks(each.first)) each.second->note_missing_file();
    }
  });
  for (;;) {
    name_list due;
    clock::duration rest = longest_rest;
    for (const auto& [name, managed] : state->names) {
      const clock::duration left = managed->time_until_due();
      rest = std::min(rest, left);
      if (left <= clock::duration::zero()) due.push_back(managed.get());
    }
    if (due.empty()) {
      co_await xf::sleep(rest);
    } else {
      co_await worker.attend_to(std::move(due));
    }
  }
}

}  // namespace xf::api::detail
