#pragma once

#include "http/internal/body_source.hpp"
#include "http/src/client/outgoing.hpp"

namespace xf::http::detail {

/// Moves the body of a request to a wire, as fast as that takes it.
class upload {
 public:
  enum class progress : std::uint8_t {
    moved,  // call again
    stuck,  // until the wire has news, or `awaited()` ends
    ended,
  };

  void begin(h1::framing announced) noexcept;
  /// Throws if the body is broken, or not of the size that was announced.
  progress step(outgoing& message, request_wire& wire);
  /// Cancels the producer, if it has been started.
  void stop(outgoing& message) noexcept;
  /// What has yet to end. Null if nothing has.
  const any_future* awaited() noexcept;

 private:
  void take(piece next, outgoing& message, request_wire& wire);

  xfuture<piece> reading_;
  any_future producer_;
  bytes held_back_;
  std::optional<std::uint64_t> left_;
  bool all_written_ = false;
  bool is_long_ = false;
};

}  // namespace xf::http::detail
