#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <nlohmann/json.hpp>
#include <xfuture/core/detail/follower.hpp>
#include <xfuture/http/detail/json_readers.hpp>
#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>

namespace xf::http {
namespace detail {

/// A value of some type, for code that is no template.
class json_target {
 public:
  json_target(const json_target&) = delete;
  json_target& operator=(const json_target&) = delete;

  /// Replaces the value. Throws what its `from_json` throws.
  virtual void convert(nlohmann::json& document) = 0;
  virtual bool can_write() const noexcept = 0;
  /// The value as its `to_json` writes it.
  virtual nlohmann::json write() const = 0;

 protected:
  json_target() = default;
  ~json_target() = default;
};

/// Borrows `target` until its future ends.
xfuture<void> read_json_into(json_target& target, request& incoming);

// A serializer for optionals or pointers seldom asks whether it could write what is inside.
template <class T>
constexpr bool has_to_json() {
  if constexpr (!std::is_constructible_v<nlohmann::json, const T&>) {
    return false;
  } else if constexpr (requires { requires !std::is_same_v<T, typename T::mapped_type>; }) {
    return has_to_json<typename T::mapped_type>();
  } else if constexpr (requires { requires !std::is_same_v<T, typename T::value_type>; }) {
    return has_to_json<typename T::value_type>();
  } else if constexpr (requires { sizeof(typename T::element_type); }) {
    return std::is_abstract_v<typename T::element_type> || has_to_json<typename T::element_type>();
  } else {
    return true;
  }
}

template <class T>
class json_reading final : public xf::detail::follower<T>, private json_target {
 public:
  explicit json_reading(request& incoming) { work_ = read_json_into(*this, incoming); }

  xfuture<T> start() noexcept { return this->follow(work_, xf::detail::cancellation::forward); }

 private:
  static constexpr bool is_dynamic = std::is_same_v<T, nlohmann::json>;

  void convert(nlohmann::json& document) override {
    if constexpr (is_dynamic) {
      value_.emplace(std::move(document));
    } else {
      value_.reset();
      value_.emplace(document.get<T>());
    }
  }

  bool can_write() const noexcept override { return !is_dynamic && has_to_json<T>(); }

  nlohmann::json write() const override {
    if constexpr (has_to_json<T>()) {
      return nlohmann::json(*value_);
    } else {
      return {};
    }
  }

  void source_ended() noexcept override {
    try {
      work_.get();
      this->out_.resolve(std::move(*value_));
    } catch (...) {
      const xf::error failure = xf::detail::current_error();
      work_.state() == future_state::cancelled ? this->out_.cancel() : this->out_.fail(failure);
    }
  }

  std::optional<T> value_;
  xfuture<void> work_;
};

}  // namespace detail

/// A 200 with `value` as JSON. Bytes of a string that are not UTF-8 become U+FFFD.
response json(const nlohmann::json& value);

/// Reads the rest of the request's body as a `T`. It does not borrow the request. Cancelling loses what it has read.
/// It undoes a Content-Encoding. It fails with an `http::error`: 415 for another media type, 413 for a body that is too
/// large, also once parsed, and a 400 that names the place for JSON that is malformed, too deep or of another form, or
/// has a value that its field would wrap, round or coerce. A text of more than 16 KiB is parsed and converted on the
/// blocking pool. `from_json` may be called again on altered documents, to confirm a fault or to find its place,
/// up to 128 times.
///
/// A request with no `Content-Type` is read only if it has no `Origin`. A key that `T` does not read is ignored, and of
/// two equal keys the later counts. The document's memory is counted before it is built: it is several times that of
/// the text, and 37 times for "[{},{},...]".
///
/// Numbers are checked as `get`, `get_to` or `value` converts them, and what a `from_json` makes of them afterwards is
/// left to it. Outside this call those functions are unchanged. In a file that lacks this header the optimiser may
/// inline the unchecked cast, which is then found only if `T` has a `to_json`. The checks of enums and of tuples'
/// lengths need that `to_json` too, which nlohmann's macros always make.
template <class T = nlohmann::json>
xfuture<T> read_json(request& incoming) {
  return (new detail::json_reading<T>(incoming))->start();
}

}  // namespace xf::http
