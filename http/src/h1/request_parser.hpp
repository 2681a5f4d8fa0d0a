#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <xfuture/http/detail/headers_access.hpp>

#include "http/src/h1/cursor.hpp"
#include "http/src/h1/framing.hpp"
#include "http/src/h1/verdict.hpp"

namespace xf::http::h1 {

inline constexpr std::size_t most_leading_empty_lines = 4;

/// The views point into the parser's input.
struct request_head {
  std::string_view method;
  std::string_view target;
  std::string_view host;      // the target's authority if it has one, or else the Host field; may be empty
  detail::wire_lines fields;  // for `headers_access::append`
  std::size_t size = 0;       // how many bytes of the input the head takes
  framing body;
  std::uint8_t minor_version = 1;
  bool keep_alive = false;
  bool expects_continue = false;
  bool wants_upgrade = false;
};

/// Reads the heads of requests, in time that is linear however they are cut.
class request_parser {
 public:
  /// `input` starts at the head and may go past it. After an incomplete result, call again with the same limits and the
  /// same bytes, which may have moved, and more. After any other, the parser is ready for a new head.
  /// `head` means something only when the result is complete.
  verdict parse(std::string_view input, const request_limits& limits, request_head& head) noexcept;

 private:
  bookmark mark_;
};

}  // namespace xf::http::h1
