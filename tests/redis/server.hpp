#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include <xfuture/redis.hpp>

#include "tests/core/helpers.hpp"
#include "tests/support/sanitized.hpp"

namespace xf::redis::test {

using namespace xf::test;
using Catch::Matchers::Contains;

/// For tests that wait it out. Redis must still be able to answer within it on a busy machine.
constexpr clock::duration short_timeout = sanitized ? 1500ms : 600ms;

/// Debian's redis-server, on loopback and on a Unix socket, in a folder of its own. It ends with this object.
class server {
 public:
  enum class security : bool { plain, tls };

  explicit server(strings flags = {}, security kind = security::plain);
  server(const server&) = delete;
  server& operator=(const server&) = delete;
  ~server();

  /// Returns once it answers. It keeps its port.
  void start();
  void kill();
  /// A frozen one still takes connections and bytes, and says nothing.
  void freeze() const;
  void thaw() const;

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  std::string url() const { return "redis://" + address(); }
  std::string file(std::string_view name) const { return folder_ / name; }

 private:
  strings flags_;
  security kind_;
  std::filesystem::path folder_;
  std::uint16_t port_ = 0;
  pid_t process_ = 0;
};

/// A loop, a server and two clients of it. Nothing may be logged that the test does not take.
struct with_redis {
  with_redis() = default;
  with_redis(const with_redis&) = delete;
  with_redis& operator=(const with_redis&) = delete;
  ~with_redis();

  /// A number that INFO gives, or zero if it has none of that name.
  std::int64_t figure(const std::string& name) const;
  /// Runs the loop until the condition holds, which Redis tells nobody of.
  static void until(const unique_function<bool()>& holds);

  captured_log log;
  server redis;
  loop own;
  const client cache{redis.url()};
  const client admin{redis.url()};
};

/// Waits for the future, and gives the kind and the message of its error.
template <class T>
std::string failure_of(const xfuture<T>& future) {
  const result<T> ended = future.result();
  return ended ? "none" : std::string(to_string(ended.error().kind())) + ": " + std::string(ended.error().message());
}

}  // namespace xf::redis::test
