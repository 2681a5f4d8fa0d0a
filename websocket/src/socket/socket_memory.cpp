// What a socket holds, and its charge in the budget of its server or client.
#include <new>

#include "websocket/src/socket/refusal_reason.hpp"
#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket::detail {

using http::detail::memory_account;
using http::detail::memory_charge;
using http::detail::refusal_cause;

std::size_t socket_core::held() const noexcept {
  const std::size_t unsent = io().output().memory();
  std::size_t total = reader_.held() + writer_.held() + unsent + (paused_ || yields_ ? io().input().size() : 0);
  if (backlog_ == nullptr) return total;
  const backlog& all = *backlog_;
  if (all.compression != nullptr) total += all.compression->state.held() + all.compression->output.size();
  return total + all.messages.size() + all.handed_over + all.waiting_send_size + all.publication_share;
}

// Null if there is nothing to charge or to give back. The socket has an account of its own only while it has a backlog.
memory_charge* socket_core::charge_for(std::size_t size) {
  if (backlog_ != nullptr && backlog_->charge.account()) return &backlog_->charge;
  if (size == 0 || !account_) return nullptr;
  const bool is_own = account_->kind() == memory_account::level::request;
  waiting().charge = memory_charge(is_own ? account_ : memory_account::make(memory_account::level::request, account_));
  return &backlog_->charge;
}

const char* socket_core::try_charge(std::size_t more) noexcept {
  const std::size_t size = (held() + more) / charge_step * charge_step;
  try {
    memory_charge* const charge = charge_for(size);
    const std::optional<refusal_cause> cause = charge != nullptr ? charge->try_set(size) : std::nullopt;
    return cause ? reason_for(*cause) : nullptr;
  } catch (const std::bad_alloc&) {
    return "out of memory";
  }
}

bool socket_core::admits(std::size_t size) noexcept {
  const char* const refusal = try_charge(size);
  if (refusal != nullptr) close(close_code::try_again_later, refusal);
  return refusal == nullptr;
}

void socket_core::update_charge() noexcept {
  const std::size_t size = held() / charge_step * charge_step;
  try {
    if (memory_charge* const charge = charge_for(size)) charge->set(size);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next change tries again
  }
  if (backlog_ == nullptr) return;
  if (io().output().empty()) {
    if (backlog_->sends.empty()) backlog_->lagging.reset();
  } else if (backlog_->follows_output()) {
    io().notify_when_sent();
  }
}

}  // namespace xf::websocket::detail
