#pragma once

#include <string>
#include <utility>

#include <xfuture/api/detail/shape_of.hpp>
#include <xfuture/http/response.hpp>

namespace xf::api {
namespace detail {
http::response json_response(const shape& type, const void* value);
}

/// A handler's result that is sent as a 201.
template <class T>
struct created {
  created(T made, std::string where = {}) : value(std::move(made)), location(std::move(where)) {}

  T value;
  std::string location;  ///< for the `Location` field, unless it is empty
};

/// A 200 with `value` as JSON, for a handler that chooses its own status or fields. It throws as `to_json` does.
template <class T>
http::response json(const T& value) {
  return detail::json_response(detail::shape_of<T>(), std::addressof(value));
}

/// The answer that an `api::router` gives for `failure`: `application/problem+json`, as RFC 9457 has it, with only what
/// a client may be told. Give it to `format_errors` of any other router, to have the same there. Any thread.
http::response problem(const xf::error& failure);

}  // namespace xf::api
