#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/core/detail/owned.hpp>
#include <xfuture/core/task_local.hpp>
#include <xfuture/http/body.hpp>
#include <xfuture/http/detail/version_code.hpp>
#include <xfuture/http/headers.hpp>
#include <xfuture/net/stream.hpp>

namespace xf::http {

/// How the sending of a response ended.
struct send_report {
  std::optional<xf::error> failure;  ///< empty if the whole response was handed to the system
  std::uint64_t body_bytes = 0;      ///< how much of the body went out
};

/// What runs in place of HTTP after an upgrade or a CONNECT. It is called on the connection's loop, with a stream that
/// holds whatever came after the request's head, and is kept until its future ends. The stream is then closed, or
/// aborted if the future did not resolve. In HTTP/1 it counts as a connection of its server, whose shutdown requests
/// `request::draining()`, and at the deadline cancels the future and waits for it.
using tunnel = unique_function<xfuture<void>(net::stream)>;

namespace detail {

/// A handler or a middleware, with all that it has captured. It is deleted with its last handle, on any thread.
class shared_code {
 public:
  shared_code() = default;
  shared_code(const shared_code&) = delete;
  shared_code& operator=(const shared_code&) = delete;
  virtual ~shared_code() = default;

  friend void retain(shared_code& code) noexcept { code.handles_.add(); }
  friend void release(shared_code& code) noexcept {
    if (code.handles_.drop()) delete &code;
  }

 private:
  xf::detail::use_count handles_;
};

/// What a server runs for a `tunnel`, on the connection's loop. It is kept until the future of `finish` has ended.
class tunnel_task : public xf::detail::pooled {
 public:
  virtual ~tunnel_task() = default;

  virtual xfuture<void> start(net::stream connection) = 0;
  /// The server is shutting down. Only between the other two.
  virtual void drain() noexcept {}
  /// Takes the future of `start` once that has ended, and gives the one whose ending is the tunnel's.
  virtual xfuture<void> finish(xfuture<void> ended) { return ended; }

  const task_locals locals = task_locals::current();  // its handler's
};

/// Callbacks that each run exactly once: when they are told to, or else when they are dropped.
class finish_hooks {
 public:
  finish_hooks() noexcept = default;
  finish_hooks(finish_hooks&& other) noexcept : last_(std::exchange(other.last_, nullptr)) {}
  finish_hooks& operator=(finish_hooks other) noexcept {
    std::swap(last_, other.last_);
    return *this;
  }
  ~finish_hooks() {
    if (last_ != nullptr) run_unsent();
  }

  /// Whether there is no callback.
  bool empty() const noexcept { return last_ == nullptr || only_keeps(); }
  void add(unique_function<void(const send_report&)> callback, task_locals locals = {});
  /// Keeps `maker` alive until all callbacks have run, since they, the body and the tunnel may use its captures.
  void keep(shared_code& maker);
  void run(const send_report& report) noexcept;

 private:
  struct hook;

  bool only_keeps() const noexcept;
  void run_unsent() noexcept;

  hook* last_ = nullptr;
};

}  // namespace detail

/// A status, header fields and a body. It has one owner, on any thread.
/// The server adds `Date` and frames the body, so a handler need not. HTTP/2 sends names in lower case, and leaves out
/// `Connection`, `Keep-Alive`, `Proxy-Connection`, `Transfer-Encoding` and `Upgrade`. There, `Connection: close` makes
/// the server send a GOAWAY.
class response {
 public:
  /// Throws an `argument` error for a status outside 100 to 999.
  explicit response(int status = 200) : status_(checked(status)) {}
  response(int status, http::body content) : body_(std::move(content)), status_(checked(status)) {}
  response(int status, http::headers fields, http::body content)
      : headers_(std::move(fields)), body_(std::move(content)), status_(checked(status)) {}

  int status() const noexcept { return status_; }
  void set_status(int status) { status_ = checked(status); }

  http::headers& headers() & noexcept { return headers_; }
  const http::headers& headers() const& noexcept { return headers_; }
  http::headers headers() && noexcept { return std::move(headers_); }
  /// The first field of that name. Valid until the fields are changed or destroyed.
  std::optional<std::string_view> header(std::string_view name) const& noexcept { return headers_.get(name); }
  std::optional<std::string_view> header(std::string_view name) const&& = delete;

  http::body& body() & noexcept { return body_; }
  const http::body& body() const& noexcept { return body_; }
  http::body body() && noexcept { return std::move(body_); }
  /// A body that is in memory. Throws a `state` error for one that is streamed.
  std::string_view text() const&;
  std::string text() && { return std::string(std::as_const(*this).text()); }

  /// Where a client got it from, after any redirects, and in which version, such as "HTTP/1.1". Otherwise empty.
  std::string_view url() const& noexcept { return url_.view(); }
  std::string url() && { return url_.text(); }
  std::string_view version() const noexcept { return to_string(version_); }

  response with_status(int status) && {
    set_status(status);
    return std::move(*this);
  }
  /// Replaces any field of that name, and throws as `headers::add` does.
  response with_header(std::string_view name, std::string_view value) && {
    headers_.set(name, value);
    return std::move(*this);
  }

  /// Has `next` run after the head of this response, which must be a 101 to a request for an upgrade or a 2xx to a
  /// CONNECT. With a status of 300 or more it is dropped. Throws an `argument` error if it is empty.
  response with_tunnel(tunnel next) &&;

  /// Has `callback` called once: on the connection's loop when the sending or the tunnel has ended, or wherever the
  /// response is dropped unsent. Later callbacks run first, and what they throw is logged.
  void on_finished(unique_function<void(const send_report&)> callback) {
    hooks_.add(std::move(callback), task_locals::current());
  }

 private:
  friend struct detail::access;

  [[noreturn]] static void refuse(int status);
  static int checked(int status) {
    if (status < 100 || status > 999) refuse(status);
    return status;
  }

  http::headers headers_;
  detail::finish_hooks hooks_;  // outlives the body and the tunnel
  http::body body_;
  xf::detail::owned<detail::tunnel_task> tunnel_;
  bytes url_;
  int status_;
  detail::version_code version_ = detail::version_code::none;
  bool is_plain_error_ = false;  // made of an `http::error`
  bool was_reviewed_ = false;    // by the error hooks
};

/// A 200 with UTF-8 content of that type.
response text(body content);
response html(body content);

}  // namespace xf::http
