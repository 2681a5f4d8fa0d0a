#pragma once

#include <optional>
#include <string_view>

#include <xfuture/http/headers.hpp>

// The names and values in queries, forms and cookies, as views of their source. A part with no '=' has an empty value.
namespace xf::http::detail {

/// Reads "a=1&b=2". Names and values are still encoded.
class query_reader {
 public:
  explicit query_reader(std::string_view query) noexcept : rest_(query) {}

  std::optional<field> next() noexcept;

 private:
  std::string_view rest_;
};

/// The value, still encoded, of the first pair whose decoded name is `name`.
std::optional<std::string_view> find_in_query(std::string_view query, std::string_view name) noexcept;

/// Reads every Cookie field in turn. A value loses the quotes around it, and is not decoded.
class cookie_reader {
 public:
  explicit cookie_reader(const headers& fields) noexcept : next_field_(fields.begin()) {}
  explicit cookie_reader(const headers&& fields) = delete;

  std::optional<field> next() noexcept;

 private:
  headers::iterator next_field_;
  std::string_view rest_;
};

/// The value of the first cookie with exactly that name.
std::optional<std::string_view> find_cookie(const headers& fields, std::string_view name) noexcept;
std::optional<std::string_view> find_cookie(const headers&& fields, std::string_view name) = delete;

/// Whether any field of that name lists `token`, both in any letter case.
bool lists_token(const headers& fields, std::string_view name, std::string_view token) noexcept;

}  // namespace xf::http::detail
