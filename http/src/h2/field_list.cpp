#include "http/src/h2/field_list.hpp"

#include <charconv>

#include "http/src/message/ascii.hpp"
#include "http/src/message/known_fields.hpp"

namespace xf::http::h2 {
namespace {

std::uint8_t* as_octets(std::string_view text) noexcept {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace

void field_list::push(std::string_view name, std::string_view value, std::uint8_t flags) {
  fields_.push_back({as_octets(name), as_octets(value), name.size(), value.size(), flags});
}

void field_list::add_all(const headers& fields, detail::known_set unwanted) {
  unwanted |= detail::framing_fields | detail::known::upgrade;
  for (const field each : fields) {
    if ((detail::classify(each.name) & unwanted) != 0) continue;
    if (detail::is_word(each.name, "keep-alive") || detail::is_word(each.name, "proxy-connection")) continue;
    if (!detail::equals_ignoring_case(each.name, "te")) {
      push(each.name, each.value, NGHTTP2_NV_FLAG_NONE);
    } else if (detail::list_contains(each.value, "trailers")) {
      add("te", "trailers");
    }
  }
}

void field_list::add_number(std::string_view name, std::uint64_t number, digits& place) {
  add(name, {place.data(), std::to_chars(place.data(), place.data() + place.size(), number).ptr});
}

}  // namespace xf::http::h2
