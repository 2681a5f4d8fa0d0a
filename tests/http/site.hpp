#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>

#include <xfuture/http.hpp>

#include "tests/core/helpers.hpp"
#include "tests/http/wire.hpp"

namespace xf::http::test {

using namespace xf::test;

/// Carries values from a server's threads to the test's.
template <class T>
class mailbox {
 public:
  void put(T value) {
    const std::lock_guard guard(mutex_);
    values_.push_back(std::move(value));
    filled_.notify_all();
  }

  /// Waits for the next one.
  T take() {
    std::unique_lock guard(mutex_);
    if (!filled_.wait_for(guard, patience, [this] { return !values_.empty(); })) {
      throw std::runtime_error("nothing came to the mailbox");
    }
    T first = std::move(values_.front());
    values_.pop_front();
    return first;
  }

  bool empty() const {
    const std::lock_guard guard(mutex_);
    return values_.empty();
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<T> values_;
};

using journal = mailbox<std::string>;

/// Writes "waiting" to the journal, waits to be cancelled, writes "cancelled", and confirms.
xfuture<void> wait_for_cancel(journal& events);

enum class protocol : std::uint8_t { http1, http1_over_tls };

/// Runs the test once for each protocol.
protocol each_protocol();
/// Runs the test once for each that is a form of HTTP/1.
protocol each_http1();

const tls::server_context& certificate();

struct question {
  std::string method = "GET";
  std::string target = "/";
  field_list fields = {};
  std::optional<std::uint64_t> size = 0;  ///< of the body; nothing to announce none
};

/// One request and its response, in terms that every protocol has.
class exchange {
 public:
  /// Sends the head.
  exchange(wire connection, const question& asked);

  void write(std::string_view data);
  /// As `wire::offer`.
  bool offer(std::string_view data);
  /// Ends a body of unknown size.
  void finish(const field_list& trailers = {});
  /// Goes away as a browser does.
  void leave() { connection_.close(); }
  /// Goes away so that the server cannot doubt it.
  void abort() { connection_.reset(); }

  bool has_news() { return connection_.has_news(); }
  /// The next head, which may be an interim one.
  const answer& head();
  /// The next piece of the body. Nothing at its end.
  std::optional<std::string> read();
  /// Reads the rest, with its head if that is still to come.
  answer result();

 private:
  std::string framed(std::string_view data) const;

  wire connection_;
  answer seen_;
  bool chunked_;
  bool is_head_;
};

/// A server on threads of its own, on loopback. At its end it fails the test if a line of the log was not taken.
class site {
 public:
  site(protocol spoken, const handler& app, server_options options = {}, std::size_t threads = 1);
  site(const site&) = delete;
  site& operator=(const site&) = delete;
  ~site();

  exchange start(const question& asked) const { return {connect(), asked}; }
  answer call(question asked, std::string_view content = {}) const;
  answer get(std::string target) const { return call({.target = std::move(target)}); }
  answer post(std::string target, std::string_view content) const { return call({"POST", std::move(target)}, content); }
  /// The same, without announcing the size.
  answer post_streamed(std::string target, std::string_view content) const;

  /// For the tests of HTTP/1 alone.
  wire connect() const;
  /// Returns once the server's first loop has seen, and acted on, what has reached its sockets.
  void catch_up() const;

  journal log;
  runtime workers;
  std::optional<http::server> server;

 private:
  log_sink earlier_sink_;
  protocol spoken_;
  net::address address_;
};

/// An HTTP/1.1 request with a Host. `fields` are whole lines.
std::string request_text(std::string_view method_and_target, std::string_view fields = {}, std::string_view body = {});

/// Bytes in which any loss, repeat or swap shows.
std::string pattern(std::size_t size);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace xf::http::test
