#pragma once

#include <chrono>
#include <optional>
#include <string_view>
#include <utility>

#include <xfuture/http/response.hpp>

namespace xf::http {

struct event_fields {
  std::string_view name = {};                           ///< a client calls an event with none "message"
  std::optional<std::string_view> id = {};              ///< comes back in `Last-Event-ID` when the client reconnects
  std::optional<std::chrono::milliseconds> retry = {};  ///< how long the client waits before it does
};

/// The sending end of server-sent events. A copyable handle for any thread.
class event_writer {
 public:
  /// Copies `data`, which may have any number of lines, and is otherwise as `body_writer::write`.
  /// Fails with `argument` if the name or the id holds a line break or a NUL, or the time is negative.
  xfuture<void> send(std::string_view data, const event_fields& fields = {}) const;
  /// Requested when the server begins to shut down.
  token draining() const noexcept { return draining_; }

 private:
  friend struct xf::detail::access;

  event_writer(body_writer out, token draining) noexcept : out_(out), draining_(std::move(draining)) {}

  body_writer out_;
  token draining_;
};

struct events_options {
  clock::duration heartbeat = std::chrono::seconds(15);  ///< a comment goes out after such a silence; zero for none
  bool end_on_drain = true;  ///< whether the start of a shutdown cancels the producer, and ends the stream cleanly
};

/// A response that streams what `producer` sends. It owns the producer, calls it when the head goes out, and cancels it
/// when the client leaves. Throws an `argument` error if the producer is empty or the heartbeat is negative.
response events(unique_function<xfuture<void>(event_writer)> producer, const events_options& options = {});

}  // namespace xf::http
