#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/http/headers.hpp>

#include "http/src/h1/chunk_line.hpp"
#include "http/src/h1/cursor.hpp"
#include "http/src/h1/framing.hpp"
#include "http/src/h1/verdict.hpp"

namespace xf::http::h1 {

/// With the empty line after them.
inline constexpr std::size_t default_trailers_limit = std::size_t{8} * 1024;
/// A size line is free up to this length plus the size of its chunk.
inline constexpr std::size_t free_chunk_line = 20;
/// How far size lines may run ahead of that, in total. Later data pays the debt off, and earlier data earns no credit.
inline constexpr std::size_t most_chunk_overhead = std::size_t{16} * 1024;

/// A `lenient` decoder forgives blanks at the end of a size line, and lines that end in a bare LF.
enum class leniency : bool { strict, lenient };

enum class body_event : std::uint8_t { need_more, data, end, refused };

struct body_step {
  std::size_t consumed = 0;  // all of the input, for `need_more`
  body_event event = body_event::need_more;
  std::string_view data;  // for `data`: part of the input, and never empty
  verdict fault;          // for `refused`
};

/// Takes the framing off one body. It looks at each byte once, and consumes nothing past the body's end.
class body_decoder {
 public:
  body_decoder() noexcept = default;
  explicit body_decoder(framing body, std::size_t trailers_limit = default_trailers_limit,
                        leniency faults = leniency::strict) noexcept;

  /// `input` is what has not been consumed yet, and may be empty. `end` and `refused` repeat on every later call.
  /// Throws only if there is no memory for trailers.
  body_step step(std::string_view input);
  /// Consumes only what lies between pieces of data, and returns how much that is. It throws as `step` does.
  std::size_t skip_framing(std::string_view input);

  /// Whether the whole body has been consumed. With a length, that is so as soon as the last data is given.
  bool done() const noexcept { return state_ == state::done; }
  /// Whether the body is whole if the stream ends here. If not, it was cut short.
  bool may_end_here() const noexcept { return done() || state_ == state::until_close; }
  /// How much more data is certain to come: the rest of the length, or of the present chunk.
  std::uint64_t known_remaining() const noexcept {
    return state_ == state::counted || state_ == state::chunk_data ? remaining_ : 0;
  }

  /// Whether it has forgiven a fault, so that another reader might have framed the body differently.
  bool forgave() const noexcept { return forgave_; }
  bool has_trailers() const noexcept { return !trailers_.empty(); }
  /// Hands over the trailers once `done()`, without the fields that belong in a head.
  headers take_trailers();

 private:
  enum class state : std::uint8_t {
    counted,
    until_close,
    size_line,
    chunk_data,
    chunk_cr,
    chunk_lf,
    trailers,
    done,
    refused,
  };

  std::string_view take_data(std::string_view rest) noexcept;
  void read_size_line(std::string_view& rest) noexcept;
  void read_chunk_end(std::string_view& rest) noexcept;
  void read_trailers(std::string_view& rest);
  bool forgive() noexcept;
  void refuse(verdict why) noexcept;

  std::uint64_t remaining_ = 0;
  xf::detail::byte_buffer trailers_;
  verdict fault_;
  bookmark trailers_mark_{0, place::line_start};
  std::uint32_t trailers_limit_ = 0;
  chunk_line line_;
  std::uint16_t overhead_ = 0;
  state state_ = state::done;
  leniency leniency_ = leniency::strict;
  bool forgave_ = false;
};

}  // namespace xf::http::h1
