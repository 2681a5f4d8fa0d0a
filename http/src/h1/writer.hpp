#pragma once

#include <cstdint>
#include <string_view>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/http/headers.hpp>

#include "http/src/h1/framing.hpp"
#include "http/src/machine/events.hpp"

// Each writer appends all of its bytes to `out`, or throws and appends none. No argument may point into `out`.
// The arguments alone frame a message: Content-Length, Transfer-Encoding and Connection among the fields are left out,
// except that "Connection: upgrade" stays beside an Upgrade field.
namespace xf::http::h1 {

enum class connection_option : std::uint8_t { unsaid, close, keep_alive };

/// `body` is not announced in a 1xx or a 204, and `until_close` implies `close`. A 101 always says "upgrade" instead.
/// Throws an `argument` error for a status outside 100 to 999.
void write_response_head(xf::detail::byte_buffer& out, const detail::outgoing_head& head, framing body,
                         connection_option connection);
/// Throws an `argument` error for a method, target or host that cannot stand in a head, and for `until_close`.
void write_request_head(xf::detail::byte_buffer& out, const detail::outgoing_head& head, framing body,
                        connection_option connection);

/// Writes nothing for empty data, which would end the body.
void write_chunk(xf::detail::byte_buffer& out, std::string_view data);
/// For data that is sent without a copy: this, then `size` bytes, then `chunk_end`. `size` is not zero.
void write_chunk_start(xf::detail::byte_buffer& out, std::uint64_t size);
inline constexpr std::string_view chunk_end = "\r\n";
/// Ends a chunked body. Fields that belong in a head are left out.
void write_last_chunk(xf::detail::byte_buffer& out, const headers& trailers = {});

}  // namespace xf::http::h1
