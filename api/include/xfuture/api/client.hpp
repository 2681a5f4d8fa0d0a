#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/api/json.hpp>
#include <xfuture/core/continuation.hpp>
#include <xfuture/http/client.hpp>

// Calls that send and get the types that a router takes and gives. Each is a request of `client`: it works on the same
// threads, borrows nothing, and is cancelled in the same way. With `void` for `T`, the answer's body is not looked at.
// An answer that is not a 2xx fails the future with a `status_error`, and one that is no `T` with a `protocol` error,
// whose `faults_of` say why. A handler that lets either out answers 500. The value is outside the client's
// `max_memory`. In `url`, a "/", "?" or ".." keeps its meaning, so put a user's text through `to_segment` or
// `to_query`.
namespace xf::api {

/// A server has answered with a status that is not 2xx. If a handler lets it out, its own client gets a 500.
class status_error : public exception {
 public:
  /// `operation` says what was asked, such as "GET /orders".
  status_error(std::string_view operation, const http::response& answer);

  int status() const noexcept;
  const http::headers& headers() const noexcept;
  std::string_view body() const noexcept;
  /// Those that the body lists, if it is a problem as `api::problem` writes them.
  const std::vector<fault>& faults() const noexcept;

 private:
  struct kept_answer;

  status_error(std::string_view operation, std::shared_ptr<const kept_answer> answer);

  std::shared_ptr<const kept_answer> answer_;
};

namespace detail {

/// A value of some type, or none.
struct typed_value {
  shape_ref type = nullptr;
  const void* value = nullptr;
};

template <class T>
typed_value typed(const T& value) noexcept {
  return {&shape_of<T>, std::addressof(value)};
}

std::string write_query(typed_value source);

struct json_call {
  std::string_view method;
  std::string_view url;
  typed_value sent;
};

xfuture<void> exchange(const http::client& client, const json_call& call, const http::request_options& options,
                       shape_ref wanted, std::shared_ptr<void> target);

template <class T>
xfuture<T> call_for(const http::client& client, const json_call& call, const http::request_options& options) {
  if constexpr (std::is_void_v<T>) {
    return exchange(client, call, options, nullptr, nullptr);
  } else {
    const auto target = std::make_shared<T>();
    return exchange(client, call, options, &shape_of<T>, target).then([target] { return std::move(*target); });
  }
}

}  // namespace detail

template <class T>
xfuture<T> get(const http::client& client, std::string_view url, const http::request_options& options = {}) {
  return detail::call_for<T>(client, {"GET", url, {}}, options);
}

template <class T = void>
xfuture<T> del(const http::client& client, std::string_view url, const http::request_options& options = {}) {
  return detail::call_for<T>(client, {"DELETE", url, {}}, options);
}

template <class T = void, class Sent>
xfuture<T> post(const http::client& client, std::string_view url, const Sent& sent,
                const http::request_options& options = {}) {
  return detail::call_for<T>(client, {"POST", url, detail::typed(sent)}, options);
}

template <class T = void, class Sent>
xfuture<T> put(const http::client& client, std::string_view url, const Sent& sent,
               const http::request_options& options = {}) {
  return detail::call_for<T>(client, {"PUT", url, detail::typed(sent)}, options);
}

template <class T = void, class Sent>
xfuture<T> patch(const http::client& client, std::string_view url, const Sent& sent,
                 const http::request_options& options = {}) {
  return detail::call_for<T>(client, {"PATCH", url, detail::typed(sent)}, options);
}

/// `text` as one segment of a path, with `%XX` for each byte that would mean something there or in a query.
/// No escape keeps "", "." or ".." from leading to another path. They throw an `http::error` of 422, since such a text
/// is most likely from a handler's own client.
std::string to_segment(std::string_view text);

/// "limit=5&tag=a&tag=b", as `api::query<T>` reads it. An empty optional is left out. It throws as `to_json` does.
template <class T>
std::string to_query(const T& value) {
  static_assert(detail::is_flat_struct<T>(), "to_query takes a struct that api::query would");
  return detail::write_query(detail::typed(value));
}

}  // namespace xf::api
