#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <xfuture/api/detail/kind_of.hpp>
#include <xfuture/http/request.hpp>

// What a typed handler may take, by value or by reference. Each owns its value, and gives it through `*` and `->`.
// All are checked before the handler is called, and the client gets one 422 for the faults of them all.
namespace xf::api {
namespace detail {

template <class T>
class carried {
 public:
  explicit carried(T value) : value_(std::move(value)) {}
  carried(const carried&) = default;
  carried(carried&&) noexcept(std::is_nothrow_move_constructible_v<T>) = default;
  carried& operator=(const carried&) = default;
  carried& operator=(carried&&) noexcept(std::is_nothrow_move_assignable_v<T>) = default;
  // A trivial type would be passed in registers, and so would not outlast a handler that only lends it to a coroutine.
  ~carried() {}  // NOLINT(modernize-use-equals-default)

  T& operator*() noexcept { return value_; }
  const T& operator*() const noexcept { return value_; }
  T* operator->() noexcept { return std::addressof(value_); }
  const T* operator->() const noexcept { return std::addressof(value_); }

 private:
  T value_;
};

template <std::size_t Size>
struct field_name {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a string literal
  consteval field_name(const char (&name)[Size]) {
    for (std::size_t at = 0; at < Size; ++at) letters[at] = name[at];
  }
  constexpr std::string_view view() const noexcept { return {letters.data(), Size - 1}; }

  std::array<char, Size> letters{};
};

template <class Parameter>
inline constexpr bool needs_a_session = false;

[[noreturn]] void refuse_missing_local(std::string_view type);

}  // namespace detail

/// The pattern's next `{name}`, as a scalar: a number, a bool, a string, an enum, a time, or a codec of one.
template <class T = std::string>
struct path : detail::carried<T> {
  using detail::carried<T>::carried;
};

/// The query, as a struct of scalars. A field that is a list takes each value of its name, and is empty if there is
/// none. A blank value counts as absent, unless its field is a string.
///
/// A bool takes "true", "True", "1" or a ticked box's "on", and "false", "False" or "0". An unticked box is absent, so
/// give its field a default. A string must be UTF-8. The "+" of a time's offset must be written as "%2B".
template <class T>
struct query : detail::carried<T> {
  using detail::carried<T>::carried;
};

/// A header field, as a scalar. It is required unless `T` is a `std::optional`.
template <detail::field_name Name, class T = std::string>
struct header : detail::carried<T> {
  using detail::carried<T>::carried;
};

/// The body, as JSON, within the limits of `http::read_json`. It may be empty if `T` is a `std::optional`.
/// More than 16 KiB are read on the blocking pool, where any `validate()` and codec then run.
template <class T>
struct body : detail::carried<T> {
  using detail::carried<T>::carried;
};

/// The body, as a form of either encoding, in a struct as for `query`. A file goes into an `api::file`, and a file
/// input that was left empty counts as absent. A string takes a file too, if that is UTF-8. Files are held in memory,
/// so stream a large one with `http::multipart_reader` instead.
template <class T>
struct form : detail::carried<T> {
  using detail::carried<T>::carried;
};

/// A copy of the `T` that middleware has given to `request::set`. If there is none the request fails with a 500, unless
/// this is a `local<std::optional<T>>`.
template <class T>
struct local : detail::carried<T> {
  using detail::carried<T>::carried;
};

/// Specialise it to let handlers take a type of your own.
///
///     template <>
///     struct xf::api::extractor<tenant> {
///       static xfuture<tenant> extract(api::header<"X-Tenant"> name, const http::request& asked);
///     };
///
/// `extract` returns the value or a future of it, and takes what a handler may, but the request only by reference. The
/// document lists those parameters as the route's. It is called in the order of the handler's parameters, unless an
/// earlier one has a fault. What it throws fails the request, and cancelling the request reaches its future.
template <class T>
struct extractor {};

template <class T>
struct extractor<local<T>> {
  static local<T> extract(const http::request& asked) {
    static_assert(std::is_copy_constructible_v<T>, "api::local copies its value: have middleware set a shared_ptr");
    if constexpr (std::is_copy_constructible_v<T>) {
      if (const T* found = asked.find<T>()) return local<T>(*found);
    }
    if constexpr (detail::is_a<T, std::optional> && std::is_copy_constructible_v<T>) {
      const auto* found = asked.find<typename T::value_type>();
      return local<T>(found != nullptr ? T(*found) : T());
    } else {
      detail::refuse_missing_local(reflect::type_name<T>);
    }
  }
};

}  // namespace xf::api
