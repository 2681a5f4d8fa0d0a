#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <xfuture/http/detail/headers_access.hpp>
#include <xfuture/http/detail/version_code.hpp>
#include <xfuture/http/headers.hpp>

#include "http/src/machine/verdict.hpp"

// The parts of a message, as every machine gives and takes them.
namespace xf::http::detail {

class message_stream;

/// The views are valid until the machine is next asked for an event, or its input is consumed.
struct incoming_head {
  // Of a request.
  std::string_view method;
  std::string_view target;
  std::string_view protocol;  // of an extended CONNECT
  bool expects_continue = false;
  bool wants_upgrade = false;

  // Of a response.
  int status = 0;
  std::string_view reason;

  headers fields;
  std::optional<std::uint64_t> length;  // of the body that follows, so zero in an answer to HEAD
  version_code version = version_code::none;
  bool starts_tunnel = false;  // what follows it on the stream is not a body
};

/// What comes after a head.
enum class after_head : std::uint8_t {
  nothing,
  body,
  tunnel,
  another_head,  // it is an interim response
};

/// It is borrowed only while it is sent. The machine frames the message, and leaves out the fields that would.
struct outgoing_head {
  const headers& fields;
  after_head follows = after_head::nothing;
  std::optional<std::uint64_t> length = {};  // to announce, which an answer to HEAD does without a body
  bool has_trailers = false;                 // as far as is known by now

  // Of a response.
  int status = 0;
  std::string_view date = {};  // left out if it is empty, or if the fields have one
  bool answers_malformed_request = false;

  // Of a request.
  std::string_view method = {};
  std::string_view authority = {};  // a Host among the fields replaces it
  std::string_view target = {};
  bool secure = false;

  /// Whether trailers are known or announced.
  bool expects_trailers() const noexcept {
    return follows == after_head::body && (has_trailers || headers_access::has_any(fields, known::trailer));
  }
};

enum class event_kind : std::uint8_t {
  need_more,  // the input ends inside something that the machine has to see whole
  paused,     // there is nothing to report, or the rest of the input has to wait
  head,       // interim or final; a server's machine has made a new stream for it
  data,
  end,        // of a message, with any trailers in `head.fields`
  malformed,  // the message is over, and can still be answered; in place of a request's head it has a new stream
  cut,        // the message will never be whole, as its stream was reset or the input ended
  update,     // the stream has sent more, or its state has changed
  pong,       // the peer has answered `machine::ping`; it has no stream
};

struct message_event {
  event_kind kind = event_kind::paused;
  bool last = false;  // the message ends with this head or data, and no `end` follows
  message_stream* stream = nullptr;
  std::string_view data;  // a part of the input, and never empty
  verdict fault;
  incoming_head head;
};

}  // namespace xf::http::detail
