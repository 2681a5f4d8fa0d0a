#pragma once

#include <optional>

#include "core/internal/loop_operation.hpp"
#include "http/src/client/call_settings.hpp"
#include "http/src/client/client_core.hpp"
#include "http/src/client/failure.hpp"
#include "http/src/client/outgoing.hpp"
#include "http/src/message/upload_record.hpp"

namespace xf::http::detail {

/// What a failed attempt says about sending its request again.
enum class request_fate : std::uint8_t {
  unknown,
  met_dead_connection,  // one that had served before ended without a byte of the answer
  refused,              // the server has not processed it
  past_goaway,          // the same, but the connection has processed others
};

/// One call of a client, through all its attempts. One step at a time uses it, on whichever thread that step runs.
struct call : xf::detail::pooled {
  call(client_core& owner, outgoing&& request, call_settings&& given)
      : client(&owner), loop(owner.loop_for(request.where)), settings(std::move(given)), message(std::move(request)) {}

  const client_options& options() const noexcept { return client->options(); }
  /// `cause`, with the request and how far it has come.
  xf::error failure(const xf::error& cause) const noexcept {
    return request_failure(message.method, message.where, phase, was_sent, cause);
  }

  friend void retain(call& shared) noexcept { shared.users.add(); }
  friend void release(call& shared) noexcept {
    if (shared.users.drop()) delete &shared;
  }

  const xf::detail::counted<client_core> client;
  xf::detail::loop_core& loop;
  const call_settings settings;
  outgoing message;
  std::optional<upload_record> upload;  // until the answer's head
  /// If the last answer was streamed: resolves when its exchange has let go of the connection and of `message`.
  xfuture<void> released;
  xf::detail::use_count users;
  request_phase phase = request_phase::preparing;
  request_fate fate = request_fate::unknown;
  bool was_sent = false;
};

using call_handle = xf::detail::counted<call>;

/// How a step of a call ends without an answer, kept until the step has let go of what it holds.
struct early_ending {
  void report_to(xf::detail::loop_operation_base& step) const noexcept {
    const xf::error story = why;  // reporting may delete this
    if (state == future_state::closed) return step.close();
    state == future_state::cancelled ? step.cancel(story) : step.fail(story);
  }

  future_state state;
  xf::error why;
};

// The steps, each of which wraps the next. Any thread. One that throws has not begun, and does not say where it was.

/// Decodes the answer's body, and reads all of it if the settings say so.
xfuture<response> send_and_decode(const call_handle& request);
xfuture<response> send_with_redirects(const call_handle& request, std::size_t followed = 0);
/// Adds the jar's cookies, and stores those of the answer.
xfuture<response> send_with_cookies(const call_handle& request);
/// Sends it again if no server can have acted on it twice.
xfuture<response> send_with_replay(const call_handle& request);
/// Gets a connection from the pool, and resolves at the answer's head. It fails or is cancelled only after it has let
/// go.
xfuture<response> send_once(const call_handle& request);

/// Gives `answer` with its streamed body in memory.
xfuture<response> read_whole_body(const call_handle& request, response answer);

}  // namespace xf::http::detail
