#include "http/src/h2/hpack_table.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "http/src/message/known_fields.hpp"

namespace xf::http::h2 {
namespace {

using namespace std::string_view_literals;

// clang-format off
constexpr std::array<field, hpack_table::static_entries + 1> static_table = {{
    {},
    {":authority", ""}, {":method", "GET"}, {":method", "POST"}, {":path", "/"}, {":path", "/index.html"},
    {":scheme", "http"}, {":scheme", "https"}, {":status", "200"}, {":status", "204"}, {":status", "206"},
    {":status", "304"}, {":status", "400"}, {":status", "404"}, {":status", "500"}, {"accept-charset", ""},
    {"accept-encoding", "gzip, deflate"}, {"accept-language", ""}, {"accept-ranges", ""}, {"accept", ""},
    {"access-control-allow-origin", ""}, {"age", ""}, {"allow", ""}, {"authorization", ""}, {"cache-control", ""},
    {"content-disposition", ""}, {"content-encoding", ""}, {"content-language", ""}, {"content-length", ""},
    {"content-location", ""}, {"content-range", ""}, {"content-type", ""}, {"cookie", ""}, {"date", ""}, {"etag", ""},
    {"expect", ""}, {"expires", ""}, {"from", ""}, {"host", ""}, {"if-match", ""}, {"if-modified-since", ""},
    {"if-none-match", ""}, {"if-range", ""}, {"if-unmodified-since", ""}, {"last-modified", ""}, {"link", ""},
    {"location", ""}, {"max-forwards", ""}, {"proxy-authenticate", ""}, {"proxy-authorization", ""}, {"range", ""},
    {"referer", ""}, {"refresh", ""}, {"retry-after", ""}, {"server", ""}, {"set-cookie", ""},
    {"strict-transport-security", ""}, {"transfer-encoding", ""}, {"user-agent", ""}, {"vary", ""}, {"via", ""},
    {"www-authenticate", ""}}};
// clang-format on

// One bit for each static entry whose name falls into the bucket.
constexpr std::array<std::uint64_t, hpack_table::name_buckets> static_candidates = [] {
  std::array<std::uint64_t, hpack_table::name_buckets> made{};
  for (std::size_t index = 1; index < static_table.size(); ++index) {
    made[hpack_table::bucket_of(static_table[index].name)] |= std::uint64_t{1} << index;
  }
  return made;
}();

}  // namespace

field hpack_table::text_of(dynamic_entry entry) const noexcept {
  const char* const name = text_.view().data() + static_cast<std::uint16_t>(entry.start - evicted_text_);
  return {{name, entry.name_size}, {name + entry.name_size + ": "sv.size(), entry.value_size}};
}

field hpack_table::at(std::size_t index) const noexcept {
  return index <= static_entries ? static_table[index] : text_of(entries_[entries_.size() + static_entries - index]);
}

hpack_table::match hpack_table::find_static(field wanted) noexcept {
  match found;
  for (std::uint64_t left = static_candidates[bucket_of(wanted.name)]; left != 0; left &= left - 1) {
    const auto index = static_cast<std::size_t>(std::countr_zero(left));
    if (static_table[index].name != wanted.name) continue;
    if (static_table[index].value == wanted.value) return {index, index};
    if (found.name_index == 0) found.name_index = index;
  }
  return found;
}

hpack_table::match hpack_table::find_dynamic(field wanted, match found) const noexcept {
  for (std::size_t place = entries_.size(); place-- != 0;) {
    const dynamic_entry entry = entries_[place];
    const bool may_be_equal = entry.value_size == wanted.value.size();
    if (entry.name_size != wanted.name.size() || (!may_be_equal && found.name_index != 0)) continue;
    const field candidate = text_of(entry);
    if (candidate.name != wanted.name) continue;
    const std::size_t index = static_entries + entries_.size() - place;
    if (found.name_index == 0) found.name_index = index;
    if (candidate.value == wanted.value) return {found.name_index, index};
  }
  return found;
}

void hpack_table::resize(std::size_t capacity) noexcept {
  capacity_ = capacity;
  shrink_to(capacity);
}

// An entry that is larger than the table empties it.
void hpack_table::insert(field entry) {
  const std::size_t size = size_of(entry);
  shrink_to(capacity_ - std::min(capacity_, size));
  if (size > capacity_) return;
  const auto start = static_cast<std::uint16_t>(evicted_text_ + text_.size());
  detail::append_line(text_, entry.name, entry.value);
  entries_.push_back(
      {start, static_cast<std::uint16_t>(entry.name.size()), static_cast<std::uint16_t>(entry.value.size())});
  size_ += size;
}

void hpack_table::shrink_to(std::size_t size) noexcept {
  auto kept = entries_.begin();
  std::size_t text_size = 0;
  for (; size_ > size; ++kept) {
    size_ -= size_of(text_of(*kept));
    text_size += ": \r\n"sv.size() + kept->name_size + kept->value_size;
  }
  entries_.erase(entries_.begin(), kept);
  text_.consume(text_size);
  evicted_text_ = static_cast<std::uint16_t>(evicted_text_ + text_size);
}

}  // namespace xf::http::h2
