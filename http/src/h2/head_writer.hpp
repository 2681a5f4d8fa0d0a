#pragma once

#include <cstdint>
#include <string_view>

#include <xfuture/http/detail/headers_access.hpp>

#include "http/src/h2/hpack.hpp"

namespace xf::http::h2 {

/// The fields of a connection's last head, and their code. A client's next request usually has the same, and so does
/// the next answer of the same route.
struct last_fields {
  xf::detail::byte_buffer lines;
  xf::detail::byte_buffer code;
  std::uint64_t table_version = 0;
  detail::known_set unwanted = detail::known::none;
};

/// Appends one block of fields to `out`, as a HEADERS frame and its continuations.
class head_writer {
 public:
  /// Nothing else may write to `out` before `finish`.
  head_writer(hpack_encoder& encoder, last_fields& last, xf::detail::byte_buffer& out);

  /// `name` is in lower case.
  void add(std::string_view name, std::string_view value) { encoder_.add(out_, {name, value}); }
  void add_status(int status) { encoder_.add_status(out_, status); }
  void add_length(std::uint64_t length) { hpack_encoder::add_length(out_, length); }
  /// Leaves out `unwanted`, Content-Length, and the fields that concern an HTTP/1 connection.
  void add_all(const headers& fields, detail::known_set unwanted = detail::known::none);
  void finish(std::uint32_t stream_id, bool ends_stream);

 private:
  bool add_line(std::string_view line, detail::known_set unwanted);

  hpack_encoder& encoder_;
  last_fields& last_;
  xf::detail::byte_buffer& out_;
  const std::size_t start_;
};

}  // namespace xf::http::h2
