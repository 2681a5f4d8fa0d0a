#pragma once

#include "http/src/h2/frame.hpp"
#include "tests/http/h2_wire.hpp"
#include "tests/http/machine_cuts.hpp"

// For tests that give frames to an HTTP/2 machine, and look at those that it writes.
namespace xf::http::testing {

using test::frame;
using test::request_fields;
using test::setting;
using test::word;

inline constexpr auto http2 = driven_machine::version::http2;

inline std::string server_greeting(std::string_view settings = {}) { return frame(NGHTTP2_SETTINGS, 0, 0, settings); }
inline std::string client_greeting(std::string_view settings = {}) {
  return std::string(h2::client_preface) + server_greeting(settings);
}

inline std::string head_of(std::int32_t id, const field_list& fields, bool ends = true) {
  return test::head_frames(id, test::packed_fields(fields), ends);
}

/// Calls `visit(header, payload)` for each frame.
template <class Visitor>
void for_each_frame(std::string_view output, Visitor visit) {
  if (output.starts_with(h2::client_preface)) output.remove_prefix(h2::client_preface.size());
  while (!output.empty()) {
    const h2::frame_header header = h2::frame_header::read(output);
    visit(header, output.substr(h2::frame_header_size, header.length));
    output.remove_prefix(h2::frame_header_size + header.length);
  }
}

}  // namespace xf::http::testing
