#pragma once

#include <optional>
#include <string_view>

#include <xfuture/http/response.hpp>
#include <xfuture/net/stream.hpp>

#include "http/internal/url.hpp"
#include "http/src/h1/framing.hpp"

// What a request needs from a connection, in any version of HTTP.
namespace xf::http::detail {

/// `method` stays valid until the wire is released, and the rest only while it is opened.
struct outgoing_head {
  std::string_view method;
  const url& where;       // a Host among the fields replaces its authority
  const headers& fields;  // the wire leaves out those that frame a message
  h1::framing body;       // `chunked` stands for any body of unknown size; if it has none, the head ends the request
  bool absolute_form;     // for a proxy
};

struct incoming_head {
  int status = 0;
  headers fields;
  version_code version = version_code::none;
  bytes reason;                       // only if it was asked for
  std::optional<std::uint64_t> size;  // of the body that follows, so zero for HEAD
  bool starts_tunnel = false;
};

struct incoming_piece {
  bytes data;  // empty if nothing has come
  bool last = false;
};

/// What a failed exchange says about sending its request again.
enum class request_fate : std::uint8_t {
  unknown,
  met_dead_connection,  // one that had served before ended without a byte of the answer
  not_processed,        // the server has said so
};

class wire_observer {
 public:
  /// Something may have changed. The loop makes this call, never one of the wire's own methods.
  virtual void on_wire_event() noexcept = 0;

 protected:
  wire_observer() = default;
  ~wire_observer() = default;
};

/// One exchange on a connection, valid until it is released. It is asked for its state, and never waits: whenever an
/// answer is "not yet", the observer is called later.
class request_wire {
 public:
  /// Only if the head announced a body. A broken wire has no room, and the reads say why.
  virtual bool has_room() noexcept = 0;
  virtual void write_data(bytes data) = 0;
  virtual void write_end(const headers& trailers) = 0;
  /// Whether all that was written has been handed to the system.
  virtual bool flushed() noexcept = 0;

  /// The reads throw if the exchange is broken. Interim heads come too.
  virtual std::optional<incoming_head> read_head(bool with_reason) = 0;
  /// The peer is slowed while this is not called.
  virtual incoming_piece read_body() = 0;
  /// After the last piece.
  virtual headers take_trailers() = 0;
  /// After a head that starts a tunnel.
  virtual net::stream take_tunnel() = 0;
  /// After a read has thrown.
  virtual request_fate fate() const noexcept = 0;

  /// Stops an exchange that is not whole, and returns whether all that it held is gone.
  virtual bool break_off() noexcept = 0;
  /// The last call, which also breaks off. The connection may go to another request at once.
  virtual void release() noexcept = 0;

 protected:
  request_wire() = default;
  ~request_wire() = default;
};

}  // namespace xf::http::detail
