#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <xfuture/http/detail/headers_access.hpp>

#include "http/src/h1/cursor.hpp"
#include "http/src/h1/framing.hpp"
#include "http/src/h1/verdict.hpp"

namespace xf::http::h1 {

/// The views point into the parser's input.
struct response_head {
  int status = 0;
  std::string_view reason;
  detail::wire_lines fields;  // for `headers_access::append`
  std::size_t size = 0;       // how many bytes of the input the head takes
  framing body;
  std::uint8_t minor_version = 1;
  bool keep_alive = false;     // another exchange may follow on this connection
  bool starts_tunnel = false;  // a 101, or a 2xx for CONNECT: what follows is not HTTP
};

/// Reads the heads of responses, interim ones too, in time that is linear however they are cut.
class response_parser {
 public:
  /// Called as `request_parser::parse` is. `method` is the request's. Every refusal has the status 502.
  verdict parse(std::string_view input, std::string_view method, std::size_t size_limit, response_head& head) noexcept;

 private:
  bookmark mark_;
};

}  // namespace xf::http::h1
