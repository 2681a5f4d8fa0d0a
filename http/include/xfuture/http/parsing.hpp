#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include <xfuture/http/forms.hpp>
#include <xfuture/http/request.hpp>

// For code that makes values of its own out of a request, under the rules that `read_json` keeps.
namespace xf::http {
namespace detail {
class memory_charge;
}

/// Bytes that a request makes you hold, counted in its server's `max_memory` until this is destroyed. It refuses
/// nothing for a request that came to no server. It has one owner, on any thread, and does not borrow the request.
class memory_claim {
 public:
  explicit memory_claim(const request& incoming);
  ~memory_claim();

  memory_claim(const memory_claim&) = delete;
  memory_claim& operator=(const memory_claim&) = delete;

  /// Call it before you allocate. If there is no room, it throws an `http::error` of 503 and changes nothing.
  void resize(std::size_t bytes);
  /// For what a handler is given: the bytes go on counting until the request has gone, and this claim is empty again.
  void leave_with_request() noexcept;

 private:
  std::unique_ptr<detail::memory_charge> charge_;
};

/// Bytes that outlast the request and that you can do without, such as a queue of spans. They count in the `max_memory`
/// of the request's server, and get at most an eighth of it. It has one owner, on any thread, and borrows nothing.
class lasting_claim {
 public:
  explicit lasting_claim(const request& incoming);
  ~lasting_claim();

  lasting_claim(const lasting_claim&) = delete;
  lasting_claim& operator=(const lasting_claim&) = delete;

  /// Call it before you allocate. If there is no room, it gives false and changes nothing.
  bool try_resize(std::size_t bytes) noexcept;

 private:
  std::unique_ptr<detail::memory_charge> charge_;
};

/// A request's body, and the limits of its server or route. The parser has to keep those.
struct json_text {
  std::string_view text;
  std::size_t max_json_depth;
  std::size_t max_parsed_json;
  token stop;  ///< is requested if the future is cancelled
};

/// Reads the rest of the body as `read_json` does, with its 413 and its 415, and calls `parse` with it: in a turn of
/// the loop, or on the blocking pool if there is more than 16 KiB. What `parse` throws fails the future, which owns it
/// and does not end while it runs. It does not borrow the request. Cancelling loses what it has read.
xfuture<void> parse_json(request& incoming, unique_function<void(const json_text&)> parse);

/// Is told of a file before its content is read, with its number among the form's `fields`.
using file_observer = std::function<void(std::size_t field, const form_part& part)>;

/// As `read_form`, for a reader that tells files from text. A copy of `on_file` is called on the connection's loop, and
/// never after the future has ended. Each file's name and type then count as a part of the form.
xfuture<form> read_form(request& incoming, const file_observer& on_file);

}  // namespace xf::http
