#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include <xfuture/api/detail/shape_of.hpp>
#include <xfuture/api/invalid.hpp>
#include <xfuture/api/values.hpp>

// JSON for plain types: bools, numbers, `std::string`, enums by name, `std::chrono::sys_time` and dates as RFC 3339
// has them, structs, optionals and smart pointers, sequences, sets, maps with string keys, variants, `nlohmann::json`,
// the types of values.hpp, and any that has a `codec`. These functions are for any thread, and never wait.
namespace xf::api {

struct json_options {
  bool refuse_unknown_keys = false;
  std::size_t max_depth = 128;                             ///< more than 1,024 counts as that
  std::size_t max_parsed = std::size_t{64} * 1024 * 1024;  ///< the memory that the value may take
};

namespace detail {
std::string write_json(const shape& type, const void* value);
void read_json(const shape& type, void* value, std::string_view json, const json_options& options);
}  // namespace detail

/// An empty optional is null, and bytes of a string that are not UTF-8 become U+FFFD. Throws an `argument` error for
/// what JSON cannot say, such as a NaN or a value of an enum that has no name, and for nesting deeper than 1,024.
/// Times are written in UTC.
template <class T>
std::string to_json(const T& value) {
  return detail::write_json(detail::shape_of<T>(), std::addressof(value));
}

/// Throws `api::invalid`, with up to 100 faults, if `json` is malformed, is past a limit, or is no `T`.
/// A field is required unless it is optional or `defaulted`. Nothing is coerced or wrapped, and a key may not repeat.
///
/// - A `double` takes the nearest value to a fraction, but refuses an integer that it would round.
/// - A time counts seconds, milliseconds, microseconds or nanoseconds. It takes any offset, and refuses a finer
///   fraction than it can hold.
/// - A set refuses repeats, a `std::array` another length, and a hash table keys that were chosen to collide.
/// - If there are more faults than are listed, the message says so.
template <class T>
T from_json(std::string_view json, const json_options& options = {}) {
  const detail::shape& type = detail::shape_of<T>();
  if constexpr (std::is_default_constructible_v<T>) {
    T value = T();
    detail::read_json(type, std::addressof(value), json, options);
    return value;
  } else {
    std::abort();  // the line above has not compiled, and has said why
  }
}

}  // namespace xf::api
