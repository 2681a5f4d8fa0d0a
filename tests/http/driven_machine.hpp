#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "http/src/machine/machine.hpp"

namespace xf::http::testing {

using field_list = std::vector<std::pair<std::string, std::string>>;

/// What has come of the peer's message on one stream.
struct seen_message {
  enum class ending : std::uint8_t { open, whole, malformed, cut };

  /// Such as "103[link=a] 200[x=1] hello [sum=2] whole".
  std::string summary() const;

  detail::stream_handle stream;  ///< null once the test has let go of it
  std::string interim;
  std::string start;  ///< "GET /", or "200"
  field_list fields;
  std::optional<std::uint64_t> length;
  std::string body;
  field_list trailers;
  ending end = ending::open;
  int refusal = 0;         ///< the status for a malformed one
  std::size_t unread = 0;  ///< of the body, for which the window has not opened again
};

/// Drives a machine by hand, and gathers its events. It throws a `std::logic_error` when they break their contract, or
/// hold a field that `headers::add` would refuse.
class driven_machine {
 public:
  enum class version : bool { http1, http2 };

  driven_machine(version spoken, const detail::machine_options& options);

  detail::machine* operator->() const noexcept { return machine_.get(); }
  bool serves() const noexcept { return options_.role == detail::role::server; }

  void receive(std::string_view input);
  void end_input(detail::input_end how);
  /// Takes the events that there are, as is due after any call to the machine or to a stream.
  void settle();
  /// Lets queued data fill `room`, or go past it by a frame, and takes all output.
  std::string send(std::size_t room = std::size_t{1} << 30);

  /// For a client: a new stream, on which nothing has been sent.
  seen_message& open();
  /// The same, with a head that has no body.
  seen_message& ask(std::string_view method = "GET", const headers& fields = {});
  void read(seen_message& message);

  /// Those of all messages, with " | " between them.
  std::string summary() const;

 private:
  const detail::machine_options options_;
  const std::unique_ptr<detail::machine> machine_;

 public:
  std::deque<seen_message> messages;  ///< their streams must go before the machine does
  bool reads_at_once = true;
  int pongs = 0;

 private:
  void note(detail::message_event& event);

  std::string input_;
  detail::input_end end_ = detail::input_end::open;
};

}  // namespace xf::http::testing
