#include "http/src/h2/hpack.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "http/src/h2/frame.hpp"
#include "http/src/h2/huffman.hpp"

namespace xf::http::h2 {
namespace {

using xf::detail::byte_buffer;

// The bits that a representation starts with, and how many of that byte are left for its integer.
struct representation {
  std::uint8_t pattern;
  unsigned prefix_bits;

  bool starts(std::string_view text) const noexcept {
    return static_cast<unsigned char>(text.front()) >> prefix_bits == pattern >> prefix_bits;
  }
};
constexpr representation indexed{0x80, 7};
constexpr representation with_indexing{0x40, 6};
constexpr representation size_update{0x20, 5};
constexpr representation never_indexed{0x10, 4};
constexpr representation without_indexing{0x00, 4};
constexpr representation huffman_string{0x80, 7};
constexpr representation plain_string{0x00, 7};

constexpr std::size_t first_method_index = 2;
constexpr std::size_t first_scheme_index = 6;
constexpr std::size_t first_status_index = 8;
constexpr std::size_t content_length_index = 28;
constexpr std::size_t longest_integer = 6;
constexpr std::size_t longest_length = 20;
constexpr std::size_t shortest_unguessable_cookie = 20;

void require_of_block(bool holds, const char* reason) { require(holds, error_code::compression_error, reason); }

char* write_integer(char* at, representation kind, std::size_t number) noexcept {
  const std::size_t most_in_prefix = (std::size_t{1} << kind.prefix_bits) - 1;
  *at++ = static_cast<char>(kind.pattern | std::min(number, most_in_prefix));
  if (number < most_in_prefix) return at;
  for (number -= most_in_prefix; number >= 0x80; number >>= 7) *at++ = static_cast<char>(0x80 | (number & 0x7f));
  *at++ = static_cast<char>(number);
  return at;
}

char* write_plain(char* at, std::string_view text) noexcept {
  return std::ranges::copy(text, write_integer(at, plain_string, text.size())).out;
}

char* write_string(char* at, std::string_view text) noexcept {
  const std::size_t size = huffman::encoded_size(text);
  if (size < text.size()) return huffman::encode(text, write_integer(at, huffman_string, size));
  return write_plain(at, text);
}

// Whoever can add fields to a connection and see its sizes could guess at a secret in the table (RFC 7541, 7.1).
bool is_secret(field entry) noexcept {
  return entry.name == "authorization" || entry.name == "proxy-authorization" ||
         (entry.name == "cookie" && entry.value.size() < shortest_unguessable_cookie);
}

// These would only push out the entries that do come again.
bool seldom_repeats(std::string_view name) noexcept {
  return name == ":path" || name == "etag" || name == "age" || name == "location" || name == "set-cookie" ||
         name == "if-none-match" || name == "if-modified-since" || name == "content-range";
}

}  // namespace

hpack_decoder::hpack_decoder(hpack_table& table, std::string_view block) : table_(table), rest_(block) {
  while (!done() && size_update.starts(rest_)) {
    const std::size_t size = read_integer(size_update.prefix_bits);
    require_of_block(size <= hpack_table::largest_size, "the table of fields is made too large");
    table_.resize(size);
  }
}

field hpack_decoder::next() {
  note_ = &passing_note_;
  passing_note_ = field_note::none;
  if (!indexed.starts(rest_)) return read_literal();
  const std::size_t index = read_integer(indexed.prefix_bits);
  const field found = look_up(index);
  if (index > hpack_table::static_entries) {
    note_ = &table_.note_at(index);
  } else if (index == first_method_index || index == first_method_index + 1) {
    passing_note_ = field_note::method;
  } else if (index == first_scheme_index || index == first_scheme_index + 1) {
    passing_note_ = field_note::web_scheme;
  }
  return found;
}

[[gnu::noinline]] field hpack_decoder::read_literal() {
  require_of_block(!size_update.starts(rest_), "the table of fields changes its size inside a block");

  const bool is_kept = with_indexing.starts(rest_);
  const std::size_t index = read_integer((is_kept ? with_indexing : without_indexing).prefix_bits);
  field entry{index != 0 ? look_up(index).name : read_string(name_room_), {}};
  entry.value = read_string(value_room_);
  if (!is_kept) return entry;
  // The new entry may push out the one that lends it its name.
  if (index > hpack_table::static_entries) entry.name = name_room_.keep(entry.name);
  table_.insert(entry);
  return entry;
}

inline field hpack_decoder::look_up(std::size_t index) const {
  require_of_block(table_.has(index), "an index is not in the table of fields");
  return table_.at(index);
}

inline std::size_t hpack_decoder::read_integer(unsigned prefix_bits) {
  require_of_block(!done(), "a block ends inside a field");
  const std::size_t most_in_prefix = (std::size_t{1} << prefix_bits) - 1;
  const std::size_t prefix = static_cast<unsigned char>(rest_.front()) & most_in_prefix;
  rest_.remove_prefix(1);
  return prefix < most_in_prefix ? prefix : read_long_integer(prefix);
}

[[gnu::noinline]] std::size_t hpack_decoder::read_long_integer(std::size_t prefix) {
  std::uint64_t number = prefix;
  for (unsigned shift = 0;; shift += 7) {
    require_of_block(!done(), "a block ends inside a field");
    const std::uint64_t byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    number += (byte & 0x7f) << shift;
    require_of_block(shift <= 28 && number <= UINT32_MAX, "an integer is too large");
    if (byte < 0x80) return number;
  }
}

std::string_view hpack_decoder::read_string(string_room& place) {
  const bool is_encoded = !done() && huffman_string.starts(rest_);
  const std::size_t size = read_integer(plain_string.prefix_bits);
  require_of_block(size <= rest_.size(), "a block ends inside a field");
  const std::string_view text = rest_.substr(0, size);
  rest_.remove_prefix(size);
  if (!is_encoded || size == 0) return text;
  char* const start = place.room(huffman::most_decoded(size));
  const char* const end = huffman::decode(text, start);
  require_of_block(end != nullptr, "a string's Huffman code is malformed");
  return {start, end};
}

void hpack_encoder::set_limit(std::size_t size) noexcept {
  size = std::min(size, hpack_table::largest_size);
  if (size == table_.capacity()) return;
  table_.resize(size);
  ++table_version_;
  least_capacity_ = std::min(size, least_capacity_.value_or(size));
}

void hpack_encoder::begin_block(byte_buffer& out) {
  if (!least_capacity_) return;
  char* const start = out.prepare(2 * longest_integer);
  char* at = write_integer(start, size_update, *least_capacity_);
  if (*least_capacity_ != table_.capacity()) at = write_integer(at, size_update, table_.capacity());
  out.commit(static_cast<std::size_t>(at - start));
  least_capacity_.reset();
}

void hpack_encoder::add(byte_buffer& out, field entry) {
  char* const start = out.prepare(entry.name.size() + entry.value.size() + (3 * longest_integer));
  const auto age = static_cast<std::uint8_t>(insertions_ - last_used_[hpack_table::bucket_of(entry.name)]);
  const std::size_t guess = hpack_table::static_entries + age;
  const bool is_expected = table_.has(guess) && table_.at(guess) == entry;
  const char* const end = is_expected ? write_integer(start, indexed, guess) : write_unexpected(start, entry);
  out.commit(static_cast<std::size_t>(end - start));
}

[[gnu::noinline]] char* hpack_encoder::write_unexpected(char* at, field entry) {
  // Random digits gain little from Huffman's code.
  if (is_identifier(entry.name))
    return write_plain(write_plain(write_integer(at, without_indexing, 0), entry.name), entry.value);
  hpack_table::match found = hpack_table::find_static(entry);
  if (found.field_index != 0) return write_integer(at, indexed, found.field_index);

  representation kind = is_secret(entry) ? never_indexed : without_indexing;
  if (!is_secret(entry) && !seldom_repeats(entry.name) && hpack_table::size_of(entry) <= table_.capacity() * 3 / 4) {
    found = table_.find_dynamic(entry, found);
    std::uint8_t& last_used = last_used_[hpack_table::bucket_of(entry.name)];
    if (found.field_index != 0) {
      last_used = static_cast<std::uint8_t>(insertions_ - (found.field_index - hpack_table::static_entries));
      return write_integer(at, indexed, found.field_index);
    }
    kind = with_indexing;
    table_.insert(entry);
    last_used = insertions_++;
    ++table_version_;
  }
  at = write_integer(at, kind, found.name_index);
  return write_string(found.name_index == 0 ? write_string(at, entry.name) : at, entry.value);
}

void hpack_encoder::add_status(byte_buffer& out, int status) {
  constexpr std::array<int, 7> static_statuses = {200, 204, 206, 304, 400, 404, 500};
  const auto place = static_cast<std::size_t>(std::ranges::find(static_statuses, status) - static_statuses.begin());
  if (place != static_statuses.size()) {
    write_integer(out.prepare(1), indexed, first_status_index + place);
    return out.commit(1);
  }
  std::array<char, 3> digits{};
  add(out, {":status", {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), status).ptr}});
}

void hpack_encoder::add_length(byte_buffer& out, std::uint64_t length) {
  char* const start = out.prepare(longest_integer + longest_length);
  char* const size = write_integer(start, without_indexing, content_length_index);
  const char* const end = std::to_chars(size + 1, size + 1 + longest_length, length).ptr;
  *size = static_cast<char>(end - size - 1);
  out.commit(static_cast<std::size_t>(end - start));
}

}  // namespace xf::http::h2
