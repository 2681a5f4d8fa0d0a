#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stdexcept>
#include <string>

#include <xfuture/http.hpp>

#include "tests/core/helpers.hpp"
#include "tests/http/exchange.hpp"

namespace xf::http::test {

using namespace xf::test;
using xf::test::message_of;  // `http::message_of` would hide it

inline const std::string hello_request = request_text("GET /plaintext");
inline const std::string hello = "200 Hello, World!";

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

enum class protocol : std::uint8_t { http1, http1_over_tls, http2, http2_over_tls };

inline bool is_secure(protocol spoken) {
  return spoken == protocol::http1_over_tls || spoken == protocol::http2_over_tls;
}
inline bool is_http2(protocol spoken) { return spoken >= protocol::http2; }

/// Runs the test once for each protocol.
protocol each_protocol();
/// Runs the test once for each form of one version.
protocol each_http1();
protocol each_http2();

const tls::server_context& certificate();

/// A server on threads of its own, on loopback. At its end it fails the test if a line of the log was not taken.
class site {
 public:
  site(protocol spoken, const handler& app, server_options options = {}, std::size_t threads = 1);
  site(const site&) = delete;
  site& operator=(const site&) = delete;
  ~site();

  exchange start(const question& asked) const;
  answer call(question asked, std::string_view content = {}) const;
  answer get(std::string target) const { return call({.target = std::move(target)}); }
  answer post(std::string target, std::string_view content) const { return call({"POST", std::move(target)}, content); }
  /// The same, without announcing the size.
  answer post_streamed(std::string target, std::string_view content) const;

  /// For the tests of one version alone.
  wire connect() const;
  h2_wire connect_http2(std::uint32_t window = 1 << 20) const;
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

/// Bytes in which any loss, repeat or swap shows.
std::string pattern(std::size_t size);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace xf::http::test
