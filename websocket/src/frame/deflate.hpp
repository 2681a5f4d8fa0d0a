#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/core/detail/pool.hpp>

struct z_stream_s;

// The payloads of RFC 7692. Running out of memory is thrown.
namespace xf::websocket::detail {

/// zlib cannot compress for a smaller window.
inline constexpr int least_window_bits = 9;
inline constexpr int most_window_bits = 15;

/// Compresses messages, each of which may refer to those before it. A default one holds no memory until it is used.
class deflater {
 public:
  /// `window_bits` is the same in every call.
  bytes compress(std::string_view data, int window_bits);
  /// Compresses a message that refers to no other, with state that this thread shares.
  static bytes compress_alone(std::string_view data, int window_bits);
  /// Appends what a piece of a message compresses to.
  void feed(std::string_view piece, bool is_last, int window_bits, xf::detail::byte_buffer& out);

  /// The most memory that it has now.
  std::size_t held() const noexcept { return stream_ != nullptr ? std::size_t{264} * 1024 : 0; }

 private:
  struct deleter {
    void operator()(z_stream_s* stream) const noexcept;
  };

  std::unique_ptr<z_stream_s, deleter> stream_;
};

/// A message that is compressed a step at a time.
struct partial_compression : xf::detail::pooled {
  /// Goes on by `step` bytes of `whole`, which is the same in every call. Returns whether `output` is complete.
  bool advance(std::string_view whole, std::size_t step, int window_bits) {
    const std::string_view piece = whole.substr(done, step);
    state.feed(piece, done + piece.size() == whole.size(), window_bits, output);
    done += piece.size();
    return done == whole.size();
  }

  deflater state;
  xf::detail::byte_buffer output;
  std::size_t done = 0;
};

/// Inflates messages that come in pieces. It holds memory only from a message's first piece until `forget`.
class inflater {
 public:
  enum class outcome : std::uint8_t { fine, corrupt, too_large };

  /// Appends to `out`, and stops as soon as that has more than `limit` bytes. When it has about `pause_at`, the rest is
  /// left in `piece`.
  outcome feed(std::string_view& piece, xf::detail::byte_buffer& out, std::size_t limit, std::size_t pause_at);
  /// After a message's last piece.
  outcome finish(xf::detail::byte_buffer& out, std::size_t limit);
  /// No later message will refer to those so far.
  void forget() noexcept;

  /// The most memory that it has now.
  std::size_t held() const noexcept { return state_ != nullptr ? std::size_t{40} * 1024 : 0; }

 private:
  struct state;
  struct deleter {
    void operator()(state* ended) const noexcept;
  };

  static std::unique_ptr<state, deleter>& spare() noexcept;

  std::unique_ptr<state, deleter> state_;
};

}  // namespace xf::websocket::detail
