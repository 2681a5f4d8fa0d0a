#pragma once

#include <optional>

#include "http/src/client/call_settings.hpp"
#include "http/src/client/client_core.hpp"
#include "http/src/client/outgoing.hpp"
#include "http/src/message/upload_record.hpp"

namespace xf::http::detail {

class attempt;
class client_exchange;

/// `cause`, with the request and its phase in front of it, where `phase_of` and `never_sent` find them.
xf::error request_failure(std::string_view method, const url& where, request_phase phase, bool was_sent,
                          const xf::error& cause) noexcept;

inline xf::error deadline_passed() noexcept { return {error_kind::timeout, "", "the deadline passed"}; }

/// What a failed attempt says about sending its request again.
enum class request_fate : std::uint8_t {
  unknown,
  met_dead_connection,  // one that had served before ended without a byte of the answer
  refused,              // the server has not processed it
  past_goaway,          // the same, but the connection has processed others
};

/// How a call ends without an answer. `why` names the request and its phase.
struct early_ending {
  future_state state;
  xf::error why;
  request_fate fate = request_fate::unknown;
};

/// What the steps of a call share with its exchange, which outlasts them if the answer's body is streamed.
struct call_state : xf::detail::pooled {
  call_state(client_core& owner, outgoing&& request, call_settings&& given)
      : client(&owner), loop(owner.loop_for(request.where)), settings(std::move(given)), message(std::move(request)) {}

  const client_options& options() const noexcept { return client->options(); }
  void enter(request_phase next, const client_connection* granted = nullptr) noexcept {
    phase = next;
    if (settings.on_phase) report_phase(granted);
  }
  void report_phase(const client_connection* granted) const noexcept;
  early_ending ending_for(future_state state, const xf::error& cause) const noexcept {
    return {state, request_failure(message.method, message.where, phase, was_sent, cause)};
  }
  /// The account above the request's own. A body that the caller wants whole is none of its connection's doing.
  account_handle account_above(const account_handle& connection = {}) const noexcept {
    if (settings.account) return settings.account;
    return connection && !settings.buffered ? connection : client->budget();
  }
  account_handle make_account(const account_handle& connection = {}) const {
    const account_handle& above = account_above(connection);
    return above->kind() == memory_account::level::request
               ? above
               : memory_account::make(memory_account::level::request, above);
  }

  friend void retain(call_state& shared) noexcept { shared.users.add(); }
  friend void release(call_state& shared) noexcept {
    if (shared.users.alone() || shared.users.drop()) delete &shared;
  }

  const xf::detail::counted<client_core> client;
  xf::detail::loop_core& loop;
  const call_settings settings;
  outgoing message;
  std::optional<upload_record> upload;   // until the answer's head
  attempt* innermost = nullptr;          // until the call's future has ended
  client_exchange* under_way = nullptr;  // until it has let go of its connection and of `message`
  xf::detail::use_count users;
  request_phase phase = request_phase::preparing;
  bool was_sent = false;
};

/// Sends `message` through all the steps of a client. Any thread. If it throws, nothing has begun.
/// The future fails or is cancelled only after the call has let go of its connection, and its producer has ended.
xfuture<response> start_call(client_core& client, outgoing& message, call_settings&& settings);

}  // namespace xf::http::detail
