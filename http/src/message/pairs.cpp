#include "http/src/message/pairs.hpp"

#include <algorithm>

#include "http/src/message/ascii.hpp"
#include "http/src/message/percent.hpp"

namespace xf::http::detail {
namespace {

std::string_view unquote(std::string_view value) noexcept {
  const bool quoted = value.size() >= 2 && value.front() == '"' && value.back() == '"';
  return quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

std::optional<field> query_reader::next() noexcept {
  while (!rest_.empty()) {
    std::string_view part = take_until(rest_, '&');
    if (part.empty()) continue;
    const std::string_view name = take_until(part, '=');
    return field{name, part};
  }
  return std::nullopt;
}

std::optional<std::string_view> find_in_query(std::string_view query, std::string_view name) noexcept {
  query_reader reader(query);
  while (const std::optional<field> pair = reader.next()) {
    if (query_decodes_to(pair->name, name)) return pair->value;
  }
  return std::nullopt;
}

std::optional<field> cookie_reader::next() noexcept {
  for (;;) {
    for (; rest_.empty(); ++next_field_) {
      if (next_field_ == headers::iterator()) return std::nullopt;
      if (equals_ignoring_case(next_field_->name, "cookie")) rest_ = next_field_->value;
    }
    // A semicolon ends a cookie even between quotes, as in browsers: one cookie cannot swallow the ones after it.
    std::string_view part = trim(take_until(rest_, ';'));
    if (part.empty()) continue;
    const std::string_view name = trim(take_until(part, '='));
    return field{name, unquote(trim(part))};
  }
}

std::optional<std::string_view> find_cookie(const headers& fields, std::string_view name) noexcept {
  cookie_reader reader(fields);
  while (const std::optional<field> cookie = reader.next()) {
    if (cookie->name == name) return cookie->value;
  }
  return std::nullopt;
}

bool lists_token(const headers& fields, std::string_view name, std::string_view token) noexcept {
  return std::any_of(fields.begin(), fields.end(), [&](const field& each) {
    return equals_ignoring_case(each.name, name) && list_contains(each.value, token);
  });
}

}  // namespace xf::http::detail
