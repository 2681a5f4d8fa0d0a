#pragma once

#include <algorithm>
#include <string_view>

#include <xfuture/core/detail/byte_buffer.hpp>
#include <xfuture/http/request.hpp>

#include "http/src/message/escape.hpp"

namespace xf::http::detail {

/// Whether two names of fields are the same to CGI and its heirs, which read them in any letter case, and with any sign
/// for any other, such as an underscore or a dot for a hyphen.
inline bool reads_as(std::string_view name, std::string_view other) noexcept {
  const auto folded = [](char c) { return is_letter(c) || is_digit(c) ? to_lower(c) : '-'; };
  return std::ranges::equal(name, other, {}, folded, folded);
}

inline bool reads_as_starting_with(std::string_view name, std::string_view start) noexcept {
  return reads_as(name.substr(0, start.size()), start);
}

/// A few names of fields, which match in every spelling that those read alike.
class field_names {
 public:
  void add(std::string_view name) {
    list_.append(name);
    list_.append(",");
  }
  void add(const field_names& more) { list_.append(more.list_.view()); }
  /// `mark` leaves out the names that it had when `end()` gave that.
  bool contains(std::string_view name, std::size_t mark = 0) const noexcept;
  std::size_t end() const noexcept { return list_.size(); }
  bool empty() const noexcept { return list_.empty(); }

 private:
  xf::detail::byte_buffer list_;
};

/// A request's slot for the fields that this server has set or removed itself. A proxy leaves those as they are.
struct own_fields : field_names {};

/// Puts the wire lines `fresh` in place of the request's fields of those names, which become its `own_fields`. Nothing
/// that the client sent under such a name is left: no field, no trailer, and no mention in `Connection`.
void replace_fields(request& incoming, const field_names& names, std::string_view fresh);

/// Throws an `argument` error of `middleware_name` unless middleware may set or remove a field of that name.
void require_changeable(std::string_view name, std::string_view middleware_name);

}  // namespace xf::http::detail
