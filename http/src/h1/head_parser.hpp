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
struct parsed_head {
  detail::wire_lines fields;  // for `headers_access::append`
  std::size_t size = 0;       // how many bytes of the input the head takes
  framing body;
  std::uint8_t minor_version = 1;
  bool keep_alive = false;  // another exchange may follow on this connection
};

struct request_head : parsed_head {
  std::string_view method;
  std::string_view target;
  std::string_view host;  // the target's authority if it has one, or else the Host field; may be empty
  bool expects_continue = false;
  bool wants_upgrade = false;
};

struct response_head : parsed_head {
  int status = 0;
  std::string_view reason;
  bool starts_tunnel = false;  // a 101, or a 2xx for CONNECT: what follows is not HTTP
};

/// Reads heads, in time that is linear however they are cut.
class head_parser {
 public:
  /// `input` starts at the head and may go past it. After an incomplete result, call again with the same limits and the
  /// same bytes, which may have moved, and more. After any other, the parser is ready for a new head.
  /// `head` means something only when the result is complete.
  verdict parse(std::string_view input, const request_limits& limits, request_head& head) noexcept;
  /// The same for a response, which may be an interim one. `method` is the request's. Every refusal is a 502.
  verdict parse(std::string_view input, std::string_view method, std::size_t size_limit, response_head& head) noexcept;

 private:
  bookmark mark_;
};

}  // namespace xf::http::h1
