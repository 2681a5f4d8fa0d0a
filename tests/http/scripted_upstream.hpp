#pragma once

#include <xfuture/net.hpp>

#include "tests/http/site.hpp"
#include "tests/support/free_port.hpp"

namespace xf::http::test {

template <class T>
T patiently(xfuture<T> future) {
  if (future.wait_for(patience) != wait_status::ok) throw std::runtime_error("the upstream waited in vain");
  return std::move(future).get();
}

/// A server on loopback whose every byte the test reads and writes itself.
class scripted_upstream {
 public:
  /// Its port is reserved, so that no other server gets it while this one is stopped.
  explicit scripted_upstream(const std::string& where = "127.0.0.1:" + std::to_string(free_port()))
      : listener_(patiently(workers_.spawn([&] { return net::listen(where); }))), local_(listener_.local()) {}

  std::string url() const { return (local_.port() != 0 ? "http://" : "") + local_.text(); }

  /// Takes the next connection, and gives the head of its request.
  std::string accept() {
    peer = patiently(listener_.accept());
    return read_until("\r\n\r\n");
  }
  std::string read_until(const bytes& delimiter) const {
    return patiently(peer.receive_until(delimiter)).value().text();
  }
  std::string read(std::size_t count) const { return patiently(peer.receive_exactly(count)).value().text(); }
  void send(const bytes& data) const { patiently(peer.send(data)); }
  /// Answers with a 200 and closes, so that the next request comes on a new connection.
  void answer_with(const std::string& text) const {
    send("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: " + std::to_string(text.size()) + "\r\n\r\n" + text);
    hang_up();
  }
  void hang_up() const { patiently(peer.close()); }
  /// Whether the proxy resets the connection, after whatever it has sent.
  bool is_reset() const {
    return thrown_kind([&] {
             while (patiently(peer.receive())) {
             }
           }) == "io";
  }

  /// Whether a connection is waiting now.
  bool has_caller() const {
    return patiently(workers_.spawn([&] { return listener_.try_accept().has_value(); }));
  }
  /// Refuses connections from now on, or takes them again.
  void stop() const { patiently(listener_.close()); }
  void restart() {
    listener_ = patiently(workers_.spawn([&] { return net::listen(local_); }));
  }

  net::stream peer;

 private:
  runtime workers_{1};
  net::listener listener_;
  net::address local_;
};

}  // namespace xf::http::test
