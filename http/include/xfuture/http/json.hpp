#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <nlohmann/json.hpp>
#include <xfuture/core/detail/follower.hpp>
#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http {
namespace detail {

/// Undoes the body's coding, and reads it all.
xfuture<bytes> read_json_text(request& incoming);
std::size_t json_depth_limit(const request& incoming);
/// Throws a 400 that says what is wrong.
nlohmann::json parse_json(std::string_view text, std::size_t max_depth);
/// Throws a 400 that names the value for which `convert` threw `mismatch`, and calls it again to find that value.
[[noreturn]] void refuse_json_form(nlohmann::json& document, std::size_t text_size,
                                   const nlohmann::json::exception& mismatch, void (*convert)(const nlohmann::json&));

template <class T>
T convert_json(nlohmann::json& document, std::size_t text_size) {
  try {
    return document.get<T>();
  } catch (const nlohmann::json::exception& mismatch) {
    refuse_json_form(document, text_size, mismatch,
                     [](const nlohmann::json& trial) { static_cast<void>(trial.get<T>()); });
  }
}

template <class T>
class json_reading final : public xf::detail::follower<T> {
 public:
  explicit json_reading(request& incoming) : max_depth_(json_depth_limit(incoming)), text_(read_json_text(incoming)) {}

  xfuture<T> start() noexcept { return this->follow(text_, xf::detail::requests::pass_on); }

 private:
  void source_ended() noexcept override {
    try {
      nlohmann::json parsed = parse_json(text_.get().view(), max_depth_);
      if constexpr (std::is_same_v<T, nlohmann::json>) {
        this->out_.resolve(std::move(parsed));
      } else {
        this->out_.resolve(convert_json<T>(parsed, text_.get().size()));
      }
    } catch (...) {
      const xf::error failure = xf::detail::current_error();
      text_.state() == future_state::cancelled ? this->out_.cancel() : this->out_.fail(failure);
    }
  }

  std::size_t max_depth_;
  xfuture<bytes> text_;
};

}  // namespace detail

/// A 200 with `value` as JSON. Bytes of a string that are not UTF-8 become U+FFFD.
response json(const nlohmann::json& value);

/// Reads the rest of the request's body as a `T`. It does not borrow the request. Cancelling loses what it has read.
/// It undoes a Content-Encoding. JSON that is malformed, too deep or of another form fails it as a 400 that names the
/// place, and a body that is too large as a 413. Finding that place calls `from_json` again, on altered documents.
template <class T = nlohmann::json>
xfuture<T> read_json(request& incoming) {
  return (new detail::json_reading<T>(incoming))->start();
}

}  // namespace xf::http
