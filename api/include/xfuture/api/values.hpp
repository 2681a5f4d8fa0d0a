#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <xfuture/api/invalid.hpp>

// Types for fields, which say what a client may send. Each is a plain value.
namespace xf::api {
namespace detail {

void require_length(std::string_view value, std::size_t least, std::size_t most);
[[noreturn]] void refuse_out_of_bounds(long double value, long double least, long double most);

template <class T>
concept integer =
    std::integral<T> && sizeof(T) <= 8 && !std::same_as<T, bool> && !std::same_as<T, char> &&
    !std::same_as<T, wchar_t> && !std::same_as<T, char8_t> && !std::same_as<T, char16_t> && !std::same_as<T, char32_t>;
template <class T>
concept real = std::same_as<T, float> || std::same_as<T, double>;

template <class T, auto Bound>
constexpr bool can_hold() {
  if constexpr (integer<T> && integer<decltype(Bound)>) return std::in_range<T>(Bound);
  return real<T>;
}

}  // namespace detail

/// A string of `Least` to `Most` characters, which are Unicode's code points.
template <std::size_t Least, std::size_t Most>
class text {
  static_assert(Least <= Most, "api::text takes the least length first, and then the greatest");

 public:
  using value_type = std::string;

  /// Empty, whatever the bounds.
  text() = default;
  /// These throw an `argument` error if the length is out of bounds.
  text(std::string value) : value_(std::move(value)) { detail::require_length(value_, Least, Most); }
  text(std::string_view value) : text(std::string(value)) {}
  text(const char* value) : text(std::string(value)) {}

  operator const std::string&() const noexcept { return value_; }
  operator std::string_view() const noexcept { return value_; }
  const std::string& operator*() const noexcept { return value_; }
  const std::string* operator->() const noexcept { return &value_; }

  friend bool operator==(const text&, const text&) = default;
  friend std::strong_ordering operator<=>(const text&, const text&) = default;
  template <class Other>
    requires(std::is_convertible_v<const Other&, std::string_view> && !requires(Other other) { other.operator->(); })
  bool operator==(const Other& other) const noexcept {
    return value_ == std::string_view(other);
  }

 private:
  std::string value_;
};

/// An integer, a `float` or a `double` from `Least` to `Most`, both included.
template <class T, auto Least, auto Most>
class between {
  static_assert(detail::can_hold<T, Least>() && detail::can_hold<T, Most>() &&
                    static_cast<long double>(Least) <= static_cast<long double>(Most),
                "api::between takes a type of number, and then the least and the greatest value, which it must hold");

 public:
  using value_type = T;

  /// The value that is nearest to zero.
  constexpr between() noexcept = default;
  /// Throws an `argument` error if `value` is out of bounds.
  template <class Number>
    requires(detail::integer<Number> || (detail::real<Number> && detail::real<T>))
  constexpr between(Number value) {
    const auto exact = static_cast<long double>(value);
    const bool fits = exact >= static_cast<long double>(Least) && exact <= static_cast<long double>(Most);
    if (!fits) detail::refuse_out_of_bounds(exact, static_cast<long double>(Least), static_cast<long double>(Most));
    value_ = static_cast<T>(value);
  }

  constexpr operator const T&() const noexcept { return value_; }
  constexpr const T& operator*() const noexcept { return value_; }

 private:
  T value_ = Least > 0 ? static_cast<T>(Least) : (Most > 0 ? T() : static_cast<T>(Most));
};

namespace detail {

template <class T>
struct unbounded {
  using type = T;
};
template <std::size_t Least, std::size_t Most>
struct unbounded<text<Least, Most>> {
  using type = std::string;
};
template <class T, auto Least, auto Most>
struct unbounded<between<T, Least, Most>> {
  using type = T;
};

}  // namespace detail

/// A field that a client may leave out. It then keeps the value that its struct initialises it with.
template <class T>
class defaulted {
 public:
  /// `T`, or what a `text` or a `between` converts to.
  using value_type = typename detail::unbounded<T>::type;

  defaulted() = default;
  defaulted(T value) : value_(std::move(value)) {}
  template <class From>
    requires(std::is_class_v<T> && !std::same_as<std::decay_t<From>, T> &&
             !std::same_as<std::decay_t<From>, defaulted> && std::is_convertible_v<From, T>)
  defaulted(From&& value) : value_(converted(std::forward<From>(value))) {}

  operator const value_type&() const noexcept { return value_; }
  const value_type& operator*() const noexcept { return value_; }
  const value_type* operator->() const noexcept { return &**this; }

  // Numbers and enums are compared through the conversion.
  template <class Other>
    requires(std::is_class_v<value_type> && !std::same_as<Other, defaulted>)
  bool operator==(const Other& other) const {
    return **this == other;
  }
  template <std::same_as<defaulted> Same>
  bool operator==(const Same& other) const {
    return value_ == other.value_;
  }

 private:
  static T converted(T value) { return value; }

  T value_ = T();
};

/// A file of a multipart form. All of it is the client's. JSON has only the content, as a string.
struct file {
  std::string content = {};   ///< any bytes
  std::string filename = {};  ///< it may be any path, so never open it
  std::string content_type = {};
};

/// Any JSON value, as its text. It is checked when it is read and when it is written. An empty one is written as null.
struct raw_json {
  std::string text;

  friend bool operator==(const raw_json&, const raw_json&) = default;
};

/// Specialise it to give a type of your own the JSON of another. It needs a default constructor.
/// If the other is a scalar, the type also works in a path, a query or a header.
///
///     template <>
///     struct xf::api::codec<colour> {
///       using wire = std::string;                            // any type that has a form in JSON
///       static colour read(std::string text);                // throws api::invalid to refuse it
///       static std::string write(const colour& value);
///       static constexpr std::string_view format = "colour";  // optional, for the OpenAPI document
///     };
template <class T>
struct codec {};

/// A type with these members is a string, with no specialisation. So its header need not know this one.
/// A specialisation that you write for it takes precedence.
///
///     static constexpr std::string_view text_format = "uuid";  // for the OpenAPI document
///     static T parse(std::string_view text);                   // throws an `argument` error to refuse it
///     std::string text() const;                                // or a data member of that name
template <class T>
  requires requires(const T& value, std::string_view sent) {
    { T::text_format } -> std::convertible_to<std::string_view>;
    { T::parse(sent) } -> std::same_as<T>;
    { std::invoke(&T::text, value) } -> std::convertible_to<std::string>;
  }
struct codec<T> {
  using wire = std::string;
  static constexpr std::string_view format = T::text_format;

  static T read(std::string_view sent) {
    try {
      return T::parse(sent);
    } catch (const invalid&) {
      throw;
    } catch (const exception& refusal) {
      if (refusal.error().kind() != error_kind::argument) throw;
      throw invalid("must be a valid " + std::string(format));
    }
  }
  static std::string write(const T& value) { return std::invoke(&T::text, value); }
};

}  // namespace xf::api
