#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "http/internal/scratch.hpp"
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
  /// Of the field that `next` has given, which lasts only if that was a dynamic entry.
  field_note& note() const noexcept { return *note_; }

 private:
  using string_room = detail::scratch<240>;

  field read_literal();
  std::size_t read_integer(unsigned prefix_bits);
  std::size_t read_long_integer(std::size_t prefix);
  std::string_view read_string(string_room& place);
  field look_up(std::size_t index) const;

  hpack_table& table_;
  std::string_view rest_;
  field_note passing_note_ = field_note::none;
  field_note* note_ = nullptr;
  string_room name_room_;
  string_room value_room_;
};

/// Whether a field of that name, in lower case, is different in each message.
inline bool is_identifier(std::string_view name) noexcept { return name == "x-request-id" || name == "traceparent"; }

/// Writes the blocks of one connection.
class hpack_encoder {
 public:
  /// Takes the peer's SETTINGS_HEADER_TABLE_SIZE.
  void set_limit(std::size_t size) noexcept;

  /// A number that changes whenever the table does, and so the meaning of an index.
  std::uint64_t table_version() const noexcept { return table_version_; }

  void begin_block(xf::detail::byte_buffer& out);
  /// The name is in lower case.
  void add(xf::detail::byte_buffer& out, field entry);
  /// The same for `:status` and `content-length`, which need no search.
  void add_status(xf::detail::byte_buffer& out, int status);
  static void add_length(xf::detail::byte_buffer& out, std::uint64_t length);

 private:
  char* write_unexpected(char* at, field entry);

  hpack_table table_;
  // Most fields are what they were in the last head. For each bucket of names: how many insertions had been made
  // before that field, which is only a guess at its place, and so may wrap around.
  std::array<std::uint8_t, hpack_table::name_buckets> last_used_{};
  std::uint8_t insertions_ = 0;
  std::uint64_t table_version_ = 0;
  std::optional<std::size_t> least_capacity_;  // since the last block, if it has changed
};

}  // namespace xf::http::h2
