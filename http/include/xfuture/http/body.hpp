#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/detail/owned.hpp>
#include <xfuture/core/function.hpp>
#include <xfuture/core/future.hpp>
#include <xfuture/http/headers.hpp>

namespace xf::http {
namespace detail {

struct access;
class body_source;
class written_body;
void retain(body_source& source) noexcept;
void release(body_source& source) noexcept;
void retain(written_body& source) noexcept;
void release(written_body& source) noexcept;

inline constexpr std::size_t default_buffered_body = std::size_t{8} * 1024 * 1024;

}  // namespace detail

/// The writing end of `body::from_writer`. A copyable handle for any thread.
class body_writer {
 public:
  // Never moved from, so that no handle is ever empty.
  body_writer(const body_writer&) noexcept = default;
  body_writer& operator=(const body_writer&) noexcept = default;
  ~body_writer() = default;

  /// Adds `data` to the body, and resolves once the reader has caught up enough for more. Fails with `state` if the
  /// write before it has not ended. Cancelling only ends the wait. It ends `cancelled` once the reader has gone.
  xfuture<void> write(bytes data) const;
  /// Sets the fields that follow the body. If its size is announced, HTTP/1.1 carries them only if the head has a
  /// `Trailer` field that names them.
  void set_trailers(headers trailers) const;
  /// Ends the body as broken, after what has been written. HTTP/2 resets the stream with `INTERNAL_ERROR`.
  void abort() const noexcept;

 private:
  friend struct xf::detail::access;

  explicit body_writer(xf::detail::counted<detail::written_body> core) noexcept : core_(std::move(core)) {}

  xf::detail::counted<detail::written_body> core_;
};

/// The content of a request or a response: bytes in memory, a file, or a stream that is pulled, so that a slow reader
/// slows the writer. It has one owner, on any thread, and is read once. Dropping it cancels whatever produces it.
///
/// If a handler drops a request's body, the server discards a small rest. With more to come, HTTP/1 closes the
/// connection after the answer, and HTTP/2 resets the stream with `NO_ERROR` once the client has read the answer.
/// Either way the server waits up to 2 s for the client to stop, so that a reset does not lose the answer.
class body {
 public:
  body() noexcept = default;
  template <std::convertible_to<bytes> Data>
  body(Data&& data) : data_(std::forward<Data>(data)) {}

  body(body&&) noexcept = default;
  body& operator=(body&&) noexcept = default;
  ~body() = default;

  /// Each read calls `next`, which gives the next piece, or nothing at the end. `size`, if given, is announced.
  /// Throws an `argument` error if `next` is empty.
  static body from_reader(unique_function<xfuture<std::optional<bytes>>()> next,
                          std::optional<std::uint64_t> size = std::nullopt);
  /// The first read calls `producer`, which the body owns until it has ended. The body is whole if the producer
  /// resolves, and broken otherwise. `size`, if given, is announced. Throws an `argument` error if `producer` is empty.
  static body from_writer(unique_function<xfuture<void>(body_writer)> producer,
                          std::optional<std::uint64_t> size = std::nullopt);
  /// Opens a regular file on the blocking pool, and gives `size` of its bytes from `offset`, or all the rest. Fails
  /// with `range` if it does not have them. Reading never blocks a loop, ignores cancelling, and fails if the file
  /// shrinks.
  static xfuture<body> from_file(std::string path, std::uint64_t offset = 0,
                                 std::optional<std::uint64_t> size = std::nullopt);

  /// Whether all of it is here, so that reading never waits.
  bool in_memory() const noexcept { return !source_; }

  /// How many bytes are left to read, if that is known.
  std::optional<std::uint64_t> size() const noexcept;

  /// The next piece, or nothing at the end. A body that is cut short fails. One read at a time.
  /// Cancelling loses no data.
  xfuture<std::optional<bytes>> read();
  /// All the rest. Fails with `range`, which a server answers with 413, past the limit of the server or the route, or
  /// else 8 MiB. Cancelling loses what it has read.
  xfuture<bytes> read_all() { return read_all(buffer_limit_); }
  xfuture<bytes> read_all(std::size_t limit);

  /// The fields that follow the body. Those of a peer or a producer are there only once it has been read to its end.
  headers trailers() const { return trailers_ != nullptr || source_ ? find_trailers() : headers(); }
  /// Sets the fields that follow the body, in place of any that its source gives. With none, it changes nothing.
  /// The message then announces no length. Every version of HTTP but 1.0 carries them.
  void set_trailers(headers trailers);

 private:
  friend struct detail::access;

  headers find_trailers() const;

  bytes data_;
  xf::detail::owned<headers> trailers_;
  xf::detail::counted<detail::body_source> source_;
  std::size_t buffer_limit_ = detail::default_buffered_body;
  bool from_client_ = false;  // then being too large is the client's fault
};

}  // namespace xf::http
