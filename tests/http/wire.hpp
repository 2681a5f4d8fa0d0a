#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/net/address.hpp>
#include <xfuture/net/stream.hpp>

#include "core/internal/descriptor.hpp"

struct ssl_st;

namespace xf::http::test {

/// How long any wait lasts before it throws, so that a fault fails a test and does not hang it.
inline constexpr std::chrono::seconds patience(30);

using field_list = std::vector<std::pair<std::string, std::string>>;

/// A response as a client saw it. The names of its fields are in lower case.
struct answer {
  /// The first field of that name, or "(none)".
  std::string header(std::string_view name) const;
  /// Such as "200 hello", or "200 hel (broken)".
  std::string summary() const;

  int status = 0;  ///< zero if no head came
  field_list fields;
  std::string body;
  field_list trailers;
  bool whole = false;
};

/// A blocking client connection, which shares no code with the server. It may be used on any one thread.
class wire {
 public:
  enum class security : std::uint8_t { plain, tls, tls_for_http2 };

  explicit wire(const net::address& server, security kind = security::plain);
  /// For a test network, where waiting runs this thread's loop. Such a wire can only send and read.
  explicit wire(net::stream simulated) : simulated_(std::move(simulated)), arrival_(simulated_.receive()) {}

  /// Returns false if the server has reset the connection. While it cannot send, it keeps what comes for later.
  bool send(std::string_view data);
  /// Takes all of `data` or, if the system has not yet taken what came before, none.
  bool offer(std::string_view data);
  /// Half-closes, with a close_notify over TLS.
  void finish_sending();
  void close() { socket_ = {}; }
  void reset();

  /// Whether anything, even the end, can be read without waiting.
  bool has_news();
  /// Whatever is there, after waiting for something. Empty at the end.
  std::string receive();
  /// Everything up to the end.
  std::string receive_all();
  /// Whether the end was a reset, or over TLS came without a close_notify.
  bool ended_badly() const { return was_reset_ || (ssl_ != nullptr && !said_goodbye_); }
  /// Whether the server ends the connection in the orderly way, with nothing more before that.
  bool ends_cleanly() { return receive_all().empty() && !ended_badly(); }
  /// Waits until the server has let go of the connection, and reads nothing.
  void await_reset();

  /// Reads an HTTP/1 head, be it an interim one.
  answer read_head(bool answers_head = false);
  /// The next piece of the body after `head`. Nothing at its end, which sets `whole` and `trailers`.
  std::optional<std::string> read_piece(answer& head);
  answer read_answer(bool answers_head = false);
  answer ask(std::string_view request);

  std::uint16_t local_port() const;

 private:
  enum class framing : std::uint8_t { over, length, chunked, until_close };

  void queue(std::string_view data);
  void collect_records();
  bool flush();
  void write_some();
  void read_some();
  void take_arrival();
  short await(short events);
  bool read_more();
  std::string take(std::size_t most);
  std::optional<std::string> read_line();
  bool read_fields(field_list& into);
  bool start_chunk(answer& head);

  xf::detail::descriptor socket_;
  net::stream simulated_;
  xfuture<std::optional<bytes>> arrival_;
  std::shared_ptr<ssl_st> ssl_;
  std::string outbox_;
  std::string inbox_;
  bool ended_ = false;
  bool was_reset_ = false;
  bool said_goodbye_ = false;
  framing framing_ = framing::over;
  std::uint64_t left_ = 0;
};

}  // namespace xf::http::test
