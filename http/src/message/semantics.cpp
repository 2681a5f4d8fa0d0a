#include "http/src/message/semantics.hpp"

#include <algorithm>

#include "http/src/message/ascii.hpp"
#include "http/src/message/known_fields.hpp"

namespace xf::http::detail {

bool is_idempotent(std::string_view method) noexcept {
  return method == "GET" || method == "HEAD" || method == "PUT" || method == "DELETE" || method == "OPTIONS" ||
         method == "TRACE";
}

std::optional<std::uint64_t> declared_length(const headers& fields) noexcept {
  if (!headers_access::has_any(fields, known::content_length)) return std::nullopt;
  std::optional<std::uint64_t> length;
  for (field each : fields) {
    if (!is_word(each.name, "content-length")) continue;
    for (auto left = std::ranges::count(each.value, ',') + 1; left > 0; --left) {
      const std::optional<std::uint64_t> number = parse_decimal(trim(take_until(each.value, ',')));
      if (!number || (length && length != number)) return std::nullopt;
      length = number;
    }
  }
  return length;
}

}  // namespace xf::http::detail
