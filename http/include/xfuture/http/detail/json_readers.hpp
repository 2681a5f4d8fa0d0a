#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include <nlohmann/json.hpp>

// Every conversion of nlohmann/json to a number, a bool or a string ends in one of a few function templates, which
// cast. These specialisations do exactly the same, but first show the value to `read_json` if that is converting on
// this thread. The compiler makes those functions at the end of a file, so types that came earlier use them too.
//
// A file that lacks this header still has nlohmann's own. The library defines each of these once more as a strong
// symbol, which the linker prefers. Either is right outside `read_json`, and it checks again what it was not shown.
namespace xf::http::detail {

struct json_number_type {
  bool is_integer;
  bool is_signed;
  int digits;  // as in std::numeric_limits
};

/// Each throws an exception of nlohmann's unless `value` is of that type. Outside `read_json`, any number is, and so is
/// a boolean if `takes_boolean`.
void require_json_number(const nlohmann::json& value, json_number_type type, bool takes_boolean);
void require_json_type(const nlohmann::json& value, nlohmann::json::value_t type);

template <class T>
T json_as_number(const nlohmann::json& value, bool takes_boolean) {
  using json = nlohmann::json;
  using limits = std::numeric_limits<T>;
  require_json_number(value, {limits::is_integer, limits::is_signed, limits::digits}, takes_boolean);
  if (value.is_number_unsigned()) return static_cast<T>(*value.get_ptr<const json::number_unsigned_t*>());
  if (value.is_number_integer()) return static_cast<T>(*value.get_ptr<const json::number_integer_t*>());
  if (value.is_number_float()) return static_cast<T>(*value.get_ptr<const json::number_float_t*>());
  return static_cast<T>(*value.get_ptr<const json::boolean_t*>());
}

// Of `long` and `long long`, the one that is not nlohmann's own integer.
using other_long = std::conditional_t<std::is_same_v<std::int64_t, long>, long long, long>;

}  // namespace xf::http::detail

#ifndef XFUTURE_JSON_READER_LINKAGE
#define XFUTURE_JSON_READER_LINKAGE inline
#endif

// NOLINTBEGIN(bugprone-macro-parentheses, misc-definitions-in-headers)
NLOHMANN_JSON_NAMESPACE_BEGIN
namespace detail {

// The first serves nlohmann's own number types, and enums.
#define XF_READ_STRICT(T)                                                                    \
  template <>                                                                                \
  XFUTURE_JSON_READER_LINKAGE void get_arithmetic_value<json, T, 0>(const json& j, T& val) { \
    val = ::xf::http::detail::json_as_number<T>(j, false);                                   \
  }
#define XF_READ_LENIENT(T)                                                        \
  template <>                                                                     \
  XFUTURE_JSON_READER_LINKAGE void from_json<json, T, 0>(const json& j, T& val) { \
    val = ::xf::http::detail::json_as_number<T>(j, true);                         \
  }
#define XF_READ_BOTH(T) XF_READ_STRICT(T) XF_READ_LENIENT(T)

XF_READ_STRICT(json::number_integer_t)
XF_READ_STRICT(json::number_unsigned_t)
XF_READ_STRICT(json::number_float_t)
XF_READ_BOTH(char)
XF_READ_BOTH(signed char)
XF_READ_BOTH(unsigned char)
XF_READ_BOTH(wchar_t)
XF_READ_BOTH(char16_t)
XF_READ_BOTH(char32_t)
XF_READ_BOTH(short)
XF_READ_BOTH(unsigned short)
XF_READ_BOTH(int)
XF_READ_BOTH(unsigned)
XF_READ_BOTH(::xf::http::detail::other_long)
XF_READ_BOTH(std::make_unsigned_t<::xf::http::detail::other_long>)
XF_READ_LENIENT(float)
XF_READ_LENIENT(long double)

#undef XF_READ_BOTH
#undef XF_READ_LENIENT
#undef XF_READ_STRICT

template <>
XFUTURE_JSON_READER_LINKAGE void from_json<json>(const json& j, json::boolean_t& b) {
  ::xf::http::detail::require_json_type(j, value_t::boolean);
  b = *j.get_ptr<const json::boolean_t*>();
}

template <>
XFUTURE_JSON_READER_LINKAGE void from_json<json>(const json& j, json::string_t& s) {
  ::xf::http::detail::require_json_type(j, value_t::string);
  s = *j.get_ptr<const json::string_t*>();
}

}  // namespace detail
NLOHMANN_JSON_NAMESPACE_END
// NOLINTEND(bugprone-macro-parentheses, misc-definitions-in-headers)
