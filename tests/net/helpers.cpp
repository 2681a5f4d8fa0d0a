#include "tests/net/helpers.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "core/internal/wait_link.hpp"

namespace xf::net::test {

future_state outcome(const any_future& future) {
  if (future.wait_for(30s) != wait_status::ok) FAIL("the future did not end");
  return future.state();
}

std::string text(xfuture<std::optional<bytes>> receive) {
  const std::optional<bytes> data = value(std::move(receive));
  return data ? data->text() : "(end)";
}

bool stays_pending(const any_future& future) {
  run_queued();
  return !future.done();
}

std::string waits_for(const any_future& future) {
  xf::detail::wait_link link = xf::detail::access::state_of(future)->inspect();
  while (link.source() != nullptr) link = link.source()->inspect();
  return link.description;
}

const bytes& flood() {
  static const bytes made = [] {
    constexpr std::size_t size = 24 * mebibyte;
    std::string period(65'521, '\0');  // a prime, so that no buffer's size is a multiple
    std::ranges::generate(period, std::minstd_rand(1));
    std::string whole;
    whole.reserve(size);
    while (whole.size() < size) whole.append(period, 0, size - whole.size());
    return bytes(std::move(whole));
  }();
  return made;
}

bytes pattern(std::size_t size) { return flood().slice(0, size); }

xfuture<delivery> receive_all(stream from) {
  delivery all;
  try {
    while (const auto data = co_await from.receive()) all.data += data->view();
  } catch (const exception& thrown) {
    all.ending = to_string(thrown.error().kind());
  }
  co_return all;
}

void check_receives(const stream& from, std::string_view expected) {
  const delivery all = value(receive_all(from));
  CHECK(all.ending == "end");
  CHECK(all.data.size() == expected.size());
  CHECK((all.data == expected));
}

std::size_t open_descriptors() {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
}

std::string new_abstract_address() {
  static std::atomic<int> count{0};
  return "unix:@xfuture-test-" + std::to_string(::getpid()) + '-' + std::to_string(++count);
}

xfuture<stream_pair> connect_through(std::string where, stream_options options) {
  const listener server = listen(where, {.stream = options});
  const dial_options dialling{.stream = options};
  stream client = co_await dial(server.local(), dialling);
  stream accepted = co_await server.accept();
  co_return stream_pair(std::move(client), std::move(accepted));
}

xfuture<stream_pair> on_a_test_network(std::function<xfuture<stream_pair>()> connect) {
  const test_network network({.delay = 100us, .jitter = 100us, .max_read = 256 * kibibyte});
  co_return co_await connect();
}

void on_each_transport(const std::function<void(const transport_kind&)>& body) {
  static const std::vector<transport_kind> all = transports();
  for (const transport_kind& kind : all) {
    DYNAMIC_SECTION(kind.name) { body(kind); }
  }
}

void on_each_connection(const stream_options& options, const std::function<void(connection&)>& body, timing time) {
  on_each_transport([&](const transport_kind& kind) {
    const auto run_on = [&](xf::loop&& own) {
      stream_pair ends = value(kind.connect(options));
      connection both{kind, own, std::move(ends.first), std::move(ends.second)};
      body(both);
    };
    kind.in_memory&& time != timing::real ? run_on(test_loop()) : run_on(xf::loop());
  });
}

}  // namespace xf::net::test
