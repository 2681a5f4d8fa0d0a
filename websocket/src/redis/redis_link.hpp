#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/net/stream.hpp>
#include <xfuture/websocket/redis.hpp>

struct redisReader;  // NOLINT(readability-identifier-naming): hiredis's name

namespace xf::websocket::detail {

/// Appends a command as Redis reads it.
void append_command(std::string& out, std::initializer_list<std::string_view> words);

/// One connection to Redis, for its loop. hiredis speaks the protocol, and the bytes go over one of our streams, which
/// can be cancelled while a name is looked up, and can be TLS.
class redis_link {
 public:
  /// Gets the strings of a reply that is a list, and none for a number, which is how Redis confirms a publication.
  using listener = unique_function<void(const std::vector<std::string_view>&)>;

  /// Connects and logs in. `options` must outlive the link.
  static xfuture<redis_link> open(const redis_options& options);

  xfuture<void> send(std::string commands) const { return stream_.send(std::move(commands)); }
  /// Reads replies for good. Fails when one is an error, when the connection ends, and after a silence that is longer
  /// than the pauses between pings allow.
  xfuture<void> listen(listener on_list);

 private:
  struct deleter {
    void operator()(redisReader* reader) const noexcept;
  };

  redis_link(net::stream connection, const redis_options& options);

  xfuture<std::size_t> read_replies(const listener& on_list);
  std::size_t take_replies(std::string_view arrived, const listener& on_list);

  net::stream stream_;
  const redis_options* options_;
  std::unique_ptr<redisReader, deleter> reader_;
  std::size_t unanswered_size_ = 0;
};

/// How long a link may be left without a ping.
inline clock::duration ping_pause(const redis_options& options) noexcept { return options.timeout / 2; }

}  // namespace xf::websocket::detail
