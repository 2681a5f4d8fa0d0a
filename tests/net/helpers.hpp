#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include <xfuture/core/test_loop.hpp>
#include <xfuture/net.hpp>

#include "tests/core/helpers.hpp"
#include "tests/net/transports.hpp"

namespace xf::net::test {

using namespace xf::test;

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t mebibyte = 1024 * kibibyte;
constexpr auto succeeded = future_state::resolved;

/// Waits for the future, and fails the test instead of hanging.
future_state outcome(const any_future& future);

template <class T>
T value(xfuture<T> future) {
  outcome(future);
  return std::move(future).get();
}

/// The kind of the future's error, or "none".
template <class T>
std::string fault(const xfuture<T>& future) {
  outcome(future);
  return error_kind_of(future);
}

/// What a receive gives, or "(end)".
std::string text(xfuture<std::optional<bytes>> receive);
/// Whether the future is still pending after the loop has done what it can at once.
bool stays_pending(const any_future& future);

/// How the operation that the future is waiting for describes itself.
std::string waits_for(const any_future& future);

/// Bytes in which a lost, repeated or misplaced run shows. At most as many as `flood()` has.
bytes pattern(std::size_t size);
/// More than the buffers between two streams can hold, so that sending it cannot end until the peer reads.
const bytes& flood();
constexpr stream_options sends_behind_a_flood{.max_unsent = 64 * mebibyte};

struct delivery {
  std::string data;
  std::string ending = "end";  ///< or the kind of the error
};
xfuture<delivery> receive_all(stream from);
/// Receives to the end, and checks that it was a clean one after exactly `expected`.
void check_receives(const stream& from, std::string_view expected);

std::size_t open_descriptors();
std::string new_abstract_address();
xfuture<stream_pair> connect_through(std::string where, stream_options options);
/// Calls `connect` while this thread's loop has a test network with delays and short reads.
xfuture<stream_pair> on_a_test_network(std::function<xfuture<stream_pair>()> connect);

struct connection {
  const transport_kind& kind;
  xf::loop& loop;
  stream near;
  stream far;
};

/// Runs `body` in a section for each transport.
void on_each_transport(const std::function<void(const transport_kind&)>& body);
/// Virtual time waits for no other thread, and stands still while any task can run.
enum class timing : bool { virtual_if_in_memory, real };
/// The same, with a loop on this thread and two streams on it.
void on_each_connection(const stream_options& options, const std::function<void(connection&)>& body,
                        timing time = timing::virtual_if_in_memory);
inline void on_each_connection(const std::function<void(connection&)>& body) { on_each_connection({}, body); }

}  // namespace xf::net::test
