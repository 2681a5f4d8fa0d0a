#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include <xfuture/http/response.hpp>

namespace xf::http {
namespace detail {
struct event_stream;
}

struct event_reader_options {
  std::size_t max_event = std::size_t{8} * 1024 * 1024;  ///< a larger one fails `next` with `range`
};

/// Reads server-sent events. It has one owner, on any thread, and dropping it gives the request up.
class event_reader {
 public:
  struct event {
    std::string name;  ///< "message" unless the server gave one
    std::string data;
    std::string id;                                  ///< the latest that the server has given, for `Last-Event-ID`
    std::optional<std::chrono::milliseconds> retry;  ///< the latest time that it has asked to wait before reconnecting
  };

  /// Throws a `protocol` error unless `stream` is a 200 of the type `text/event-stream`.
  explicit event_reader(response stream, const event_reader_options& options = {});
  event_reader(event_reader&&) noexcept = default;
  event_reader& operator=(event_reader&&) noexcept = default;
  ~event_reader() = default;

  /// The next event, or nothing at the end of the stream. One at a time. Cancelling loses no event.
  xfuture<std::optional<event>> next();

 private:
  std::shared_ptr<detail::event_stream> stream_;
};

}  // namespace xf::http
