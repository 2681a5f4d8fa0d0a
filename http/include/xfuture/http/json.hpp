#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include <nlohmann/json.hpp>
#include <xfuture/core/detail/follower.hpp>
#include <xfuture/http/detail/json_target.hpp>
#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http {
namespace detail {

/// Checks the body's media type, undoes its coding, and reads it all.
xfuture<bytes> read_json_text(request& incoming);
std::size_t json_depth_limit(const request& incoming);
/// Throws a 400 that says what is wrong.
nlohmann::json parse_json(std::string_view text, std::size_t max_depth);
/// Throws a 400 that names the value for which converting threw `mismatch`, and converts again to find that value.
[[noreturn]] void refuse_json_form(nlohmann::json& document, std::size_t text_size,
                                   const nlohmann::json::exception& mismatch, const json_target& target);
/// Throws a 400 that names a value which converting would change. If it returns, the document is as it was.
void refuse_json_loss(nlohmann::json& document, std::size_t text_size, const json_target& target);

template <class T>
T convert_json(nlohmann::json& document, std::size_t text_size) {
  const json_target target = json_target_of<T>();
  try {
    refuse_json_loss(document, text_size, target);
    return document.get<T>();
  } catch (const nlohmann::json::exception& mismatch) {
    refuse_json_form(document, text_size, mismatch, target);
  }
}

template <class T>
class json_reading final : public xf::detail::follower<T> {
 public:
  explicit json_reading(request& incoming) : max_depth_(json_depth_limit(incoming)), text_(read_json_text(incoming)) {}

  xfuture<T> start() noexcept { return this->follow(text_, xf::detail::cancellation::forward); }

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
/// It undoes a Content-Encoding. It fails with an `http::error`: 415 for another media type, 413 for a body that is too
/// large, and a 400 that names the place for JSON that is malformed, too deep or of another form, or has a value that
/// its field would wrap, round or coerce. To find those, it also calls `from_json` on altered documents.
template <class T = nlohmann::json>
xfuture<T> read_json(request& incoming) {
  return (new detail::json_reading<T>(incoming))->start();
}

}  // namespace xf::http
