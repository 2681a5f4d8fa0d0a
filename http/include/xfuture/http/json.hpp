#pragma once

#include <string_view>
#include <type_traits>
#include <utility>

#include <nlohmann/json.hpp>
#include <xfuture/core/detail/follower.hpp>
#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http {
namespace detail {

xfuture<nlohmann::json> read_json_value(request& incoming);
/// A 400 with the library's explanation.
xf::error json_refusal(std::string_view problem, const nlohmann::json::exception& cause) noexcept;

template <class T>
class json_conversion final : public xf::detail::follower<T> {
 public:
  xfuture<nlohmann::json> source;

 private:
  void source_ended() noexcept override {
    try {
      T converted = source.get().template get<T>();
      this->out_.resolve(std::move(converted));
    } catch (const nlohmann::json::exception& mismatch) {
      this->out_.fail(json_refusal("the JSON does not have the expected form", mismatch));
    } catch (...) {
      const xf::error failure = xf::detail::current_error();
      source.state() == future_state::cancelled ? this->out_.cancel() : this->out_.fail(failure);
    }
  }
};

}  // namespace detail

/// A 200 with `value` as JSON. Bytes of a string that are not UTF-8 become U+FFFD.
response json(const nlohmann::json& value);

/// Reads the rest of the request's body as a `T`. It does not borrow the request. Cancelling loses what it has read.
/// JSON that is malformed, too deep or of another form fails it as a 400, and a body that is too large as a 413.
template <class T = nlohmann::json>
xfuture<T> read_json(request& incoming) {
  xfuture<nlohmann::json> parsed = detail::read_json_value(incoming);
  if constexpr (std::is_same_v<T, nlohmann::json>) {
    return parsed;
  } else {
    auto* conversion = new detail::json_conversion<T>;
    conversion->source = std::move(parsed);
    return conversion->follow(conversion->source, xf::detail::requests::pass_on);
  }
}

}  // namespace xf::http
