#pragma once

#include <deque>
#include <string>
#include <vector>

#include <xfuture/core/test_loop.hpp>
#include <xfuture/http.hpp>

#include "tests/core/helpers.hpp"

namespace xf::http::client_test {

using namespace xf::test;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;

enum class version : std::uint8_t { http1, http1_over_tls, http2, http2_over_tls };

/// Runs the test once for each.
version each_version();
bool is_secure(version spoken);
/// Whether requests at once share a connection.
bool multiplexes(version spoken);
/// With what makes a client speak that version, and no other.
client_options speaking(version spoken, client_options options = {});
/// What `response::version` says.
std::string_view name_of(version spoken);

const tls::server_context& certificate();
tls::client_context trusting();
/// With a free port on loopback, and the certificate if the version needs one.
server_options secured_for(version spoken, server_options options = {});

/// The routes of testbed, and a few more:
///   /redirect/{status}?to=URL    redirects
///   /hang                        never answers
///   /stall                       sends a head and "first", and nothing more
///   /broken                      sends a head and "first", and breaks off
router routes();

/// A server and a client in memory, on virtual time.
class memory_site : public test_client {
 public:
  memory_site(version spoken, const handler& app = routes(), client_options options = {});
};

/// A server on loopback, on this thread's loop.
class socket_site {
 public:
  explicit socket_site(version chosen, const handler& app = routes(), server_options options = {});

  std::string url(std::string_view path = "") const { return server.urls().front() + std::string(path); }
  /// Adds this site as the base, trust in its certificate, no proxy, and a count of `dials`.
  client_options aimed(client_options options = {});

  http::server server;
  const version spoken;
  int dials = 0;
};

/// A client whose connections end in the test's hands, on virtual time. Its base is "http://peer.test".
class scripted {
 public:
  explicit scripted(client_options options = {});

  /// Waits for the next connection.
  net::stream accept();
  /// Waits for the head of a request.
  static std::string head_from(const net::stream& peer);
  /// Reads a head, and answers it.
  static std::string answer(const net::stream& peer, std::string_view reply);

  test_loop loop;
  strings dialled;
  channel<net::stream> arrivals{1000};
  http::client client;
};

inline constexpr std::string_view ok_reply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// Waits for it to end without a value.
template <class T>
xf::error failure_of(xfuture<T> future) {
  const result<T> outcome = std::move(future).result();
  if (outcome) throw std::runtime_error("it resolved");
  return outcome.error();
}

/// As in "timeout, waiting, sent".
std::string summary_of(const xf::error& failure);
template <class T>
std::string summary_of(xfuture<T> future) {
  return summary_of(failure_of(std::move(future)));
}

/// What /inspect saw of a field, with " | " between repeats.
std::string seen_field(const response& inspection, const std::string& name);
/// Or of "method", "target" or "body_size".
std::string seen(const response& inspection, const std::string& what);

/// The next piece, or "(end)".
std::string piece_of(response& streamed);
/// A streamed body, a piece at a time.
body pieces(strings all, std::optional<std::uint64_t> size = std::nullopt);
/// Bytes in which any loss, repeat or swap shows.
std::string pattern(std::size_t size);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace xf::http::client_test
