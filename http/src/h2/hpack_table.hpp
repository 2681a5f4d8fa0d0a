#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/http/headers.hpp>

namespace xf::http::h2 {

/// What the reader of heads has found out about an entry of the table, which spares it the work when that comes again.
enum class field_note : std::uint8_t {
  none,
  valid,       // as it stands
  plain,       // and it has no meaning for the protocol
  method,      // GET or POST, from the static table
  web_scheme,  // http or https, likewise
};

/// The fields that HPACK can refer to by an index: those of RFC 7541, appendix A, and then the most recent ones.
class hpack_table {
 public:
  static constexpr std::size_t static_entries = 61;
  /// Neither side's table ever grows past the size that it starts with.
  static constexpr std::size_t largest_size = 4096;

  static constexpr std::size_t name_buckets = 128;
  static constexpr std::size_t bucket_of(std::string_view name) noexcept {
    return ((name.size() * 27) + static_cast<unsigned char>(name.back())) % name_buckets;
  }

  /// Zero stands for none.
  struct match {
    std::size_t name_index = 0;
    std::size_t field_index = 0;
  };

  static constexpr std::size_t size_of(field entry) noexcept { return entry.name.size() + entry.value.size() + 32; }

  std::size_t capacity() const noexcept { return capacity_; }
  void resize(std::size_t capacity) noexcept;
  /// `entry` must not point into the table.
  void insert(field entry);

  bool has(std::size_t index) const noexcept { return index != 0 && index <= static_entries + entries_.size(); }
  /// The views are valid until the table changes. Those of a dynamic entry are parts of one line, as HTTP/1 writes it.
  field at(std::size_t index) const noexcept;
  /// Only for a dynamic entry.
  field_note& note_at(std::size_t index) noexcept { return entries_[entries_.size() + static_entries - index].note; }
  /// The name is in lower case. A match among the static entries is improved by one among the others.
  static match find_static(field wanted) noexcept;
  match find_dynamic(field wanted, match found) const noexcept;

 private:
  struct dynamic_entry {
    std::uint16_t start;  // in all the text that there has been, which may wrap around
    std::uint16_t name_size;
    std::uint16_t value_size;
    field_note note = field_note::none;
  };

  field text_of(dynamic_entry entry) const noexcept;
  void shrink_to(std::size_t size) noexcept;

  std::vector<dynamic_entry> entries_;  // the oldest first
  xf::detail::byte_buffer text_;
  std::size_t size_ = 0;
  std::size_t capacity_ = largest_size;
  std::uint16_t evicted_text_ = 0;
};

}  // namespace xf::http::h2
