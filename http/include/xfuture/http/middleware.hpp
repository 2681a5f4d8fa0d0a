#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/core/log.hpp>
#include <xfuture/http/router.hpp>

// Each function here throws an `argument` error for options that make no sense.
namespace xf::http {

/// What `router::use` takes. Copies of the library's own share their state, and are safe on any number of threads.
/// Cancelling the future of one reaches the handler. Its callable's parameters last until that future ends, which a
/// plain `std::function` would not see to.
class middleware : public std::function<xfuture<response>(request, next)> {
 public:
  middleware() noexcept = default;
  middleware(std::nullptr_t) noexcept {}

  /// An empty callable makes an empty middleware.
  template <class F>
    requires(!std::is_same_v<F, middleware> && std::is_invocable_r_v<xfuture<response>, F&, request, next>)
  middleware(F callable) {
    if (xf::detail::is_empty_callable(callable)) return;
    static_cast<function&>(*this) = [kept = std::move(callable)](request&& incoming, const next& rest) mutable {
      return detail::call_holding(kept, std::move(incoming), rest);
    };
  }
};

using xf::log_format;

struct access_log_options {
  /// As text, a line is in the combined log format, followed by the seconds taken and the request's id. As JSON, it
  /// has `time`, `client`, `method`, `target`, `version`, `status`, `bytes`, `seconds` and `complete`, and where there
  /// is one, `host`, `user`, `referer`, `user_agent` and `request_id`.
  log_format format = log_format::text;
  std::string file = {};  ///< is opened at once, to append to; with none, the lines go to standard output
  /// Instead of either: gets each line, without its line feed, on the connection's loop.
  std::function<void(std::string_view line)> write = {};
};

/// Writes one line of ASCII for each request, when its response has gone out. A client that left first shows as 499.
/// No loop waits for the file or for standard output. While they are 1 MiB behind, new requests wait instead, but never
/// those for `health` or `metrics`. If they fail, or take nothing for 5 s, lines are lost, and the log and the metrics
/// count them. Logs of the same `file` share one queue, and making another opens the file again for all of them.
/// A request for those two skips the wait only if routers lead straight to that handler. Its line, and that of a client
/// which left while it waited, is lost only if 8 MiB are queued.
///
/// The target includes the query, so keep secrets out of that. The user is the request's `principal`, and so never a
/// name that was refused; in text, a space in it is `\x20`. Times are UTC, and a request's time counts from the start
/// of the loop's turn that brought it. A thread writes the lines within about 20 ms, in order for each loop.
middleware access_log(access_log_options options = {});

/// Opens the file of every access log of the process again, as is needed once they have been renamed. A log whose file
/// cannot be opened goes on in the old one, and the error is logged. Any thread; it blocks while it opens them.
void reopen_access_logs();

struct compression_options {
  std::size_t min_size = 1024;  ///< a body that is known to be smaller is left alone
  /// More media types to compress, beside text, JSON, XML, JavaScript and WebAssembly.
  std::vector<std::string> types = {};
};

/// Compresses responses with zstd, brotli or gzip, as the client prefers. Each piece of a streamed body still goes out
/// at once. It leaves alone ranges, server-sent events, and what is encoded already or says `no-transform`. Set
/// that on a response which holds both a secret and a client's text, since its compressed size would betray the secret.
///
/// Of codings that the client likes equally, it takes the first of those three.
/// A strong `ETag` becomes weak, and `Accept-Ranges` is dropped. An answer to a HEAD has the fields of a compressed
/// one, but no `Content-Length`. A static file of up to 4 MiB is compressed once for each coding, on the blocking pool,
/// and each request compares the file with what was compressed, so the copy is never stale. An encoder takes up to
/// 2 MiB of `max_memory`, and while that is short, new answers go uncompressed.
middleware compression(compression_options options = {});

struct cors_options {
  std::vector<std::string> origins = {};  ///< such as "https://app.example", or just "*"
  std::vector<std::string> methods = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"};
  std::vector<std::string> headers = {};               ///< that a page may send; with none, whatever it asks for
  std::vector<std::string> expose_headers = {};        ///< that a page may read
  bool credentials = false;                            ///< lets a page send cookies; not with "*"
  clock::duration max_age = std::chrono::minutes(10);  ///< how long a browser keeps a preflight's answer
};

/// Lets pages from other origins use the routes, and answers their preflight requests. Add it before authentication.
/// A preflight from an origin that is not listed gets a 403. Other requests always reach the handler, but only a listed
/// origin may read the response.
middleware cors(const cors_options& options);

/// Cancels a handler that has not answered within `limit`, waits for it to end, and answers 503.
/// The time includes the reading of an upload, but not the sending of the response.
middleware deadline(clock::duration limit);

/// Keeps token buckets for several processes, as `redis::rate_store` does. Takes a token from the bucket named `key`,
/// which holds `burst` of them and gains one in each `interval`. Resolves with zero, or if there is none with the time
/// until there is. It is called on any loop, and cancelled if it takes too long or the client leaves.
using rate_store =
    std::function<xfuture<clock::duration>(std::string key, clock::duration interval, std::size_t burst)>;

struct rate_limit_options {
  std::size_t requests = 0;  ///< in each `period`, on average
  clock::duration period = std::chrono::seconds(1);
  std::size_t burst = 0;  ///< at once; zero stands for `requests`
  /// Says whose request it is. By default that is the address in `origin_of`, and for IPv6 its first 64 bits.
  std::function<std::string(const request&)> key = {};
  /// The keys are kept in up to 64 equal parts of at least 1,024, each with its own lock, so one part can fill first.
  std::size_t max_keys = 100'000;  ///< past this, one of those seen longest ago is forgotten
  /// Makes it one limit for all who use the store, which sees only digests of the keys. While the store fails, or takes
  /// longer than `store_timeout`, each process applies the limit by itself, one request in each second tries the
  /// store again, and the log says when that begins and ends. A client that has used up the limit in this process alone
  /// is refused without a question to the store.
  rate_store store = {};
  clock::duration store_timeout = std::chrono::milliseconds(250);
};

/// Answers 429, with `Retry-After`, to a client that asks too often. Each key has a token bucket for all threads.
middleware rate_limit(rate_limit_options options);

struct concurrency_limit_options {
  std::size_t max_running = 0;
  std::size_t max_waiting = 0;  ///< how many more may wait for their turn, in order
};

/// Limits how many handlers have yet to answer. Any further request gets a 503. A response that is being sent,
/// such as a stream or a WebSocket, holds no place.
middleware concurrency_limit(const concurrency_limit_options& options);

/// An empty value leaves its field out.
struct security_headers_options {
  std::string content_security_policy = "frame-ancestors 'self'; object-src 'none'; base-uri 'self'";
  std::string strict_transport_security = "max-age=31536000";  ///< only where the client used HTTPS
  std::string referrer_policy = "strict-origin-when-cross-origin";
  std::string content_type_options = "nosniff";
};

/// Adds those fields to each response that does not have its own.
middleware security_headers(const security_headers_options& options = {});

}  // namespace xf::http
