#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "http/src/h2/hpack_table.hpp"

// HPACK, the compression of fields (RFC 7541). After either side has thrown, its table no longer matches the peer's.
namespace xf::http::h2 {

/// Takes the fields off one whole block, and keeps `table` up to date. It judges neither names nor values.
class hpack_decoder {
 public:
  /// Both must outlive it. It and `next` throw a `connection_error` if the block is malformed.
  hpack_decoder(hpack_table& table, std::string_view block);

  bool done() const noexcept { return rest_.empty(); }
  /// The views are valid until the next call.
  field next();

 private:
  std::size_t read_integer(unsigned prefix_bits);
  std::string_view read_string(xf::detail::byte_buffer& room);
  field look_up(std::size_t index) const;

  hpack_table& table_;
  std::string_view rest_;
  xf::detail::byte_buffer name_room_;
  xf::detail::byte_buffer value_room_;
};

/// Writes the blocks of one connection.
class hpack_encoder {
 public:
  /// Takes the peer's SETTINGS_HEADER_TABLE_SIZE.
  void set_limit(std::size_t size) noexcept;

  void begin_block(xf::detail::byte_buffer& out);
  /// The name is in lower case.
  void add(xf::detail::byte_buffer& out, field entry);

 private:
  hpack_table table_;
  std::optional<std::size_t> least_capacity_;  // since the last block, if it has changed
};

}  // namespace xf::http::h2
