#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/core/error.hpp>

namespace xf {

enum class future_state : std::uint8_t {
  pending,
  resolved,
  failed,
  cancelled,  ///< the producer confirmed a cancellation
  closed,     ///< the producer left without a result
};

/// The enumerator's name, such as "resolved".
std::string_view to_string(future_state state) noexcept;

/// Whether a shared value is copied or moved out of a future. Specialise it for a type that only claims to be copyable.
/// A struct that holds a vector of `std::unique_ptr` is such a type.
template <class T>
struct is_copyable : std::is_copy_constructible<T> {};
template <class T, class Allocator>
struct is_copyable<std::vector<T, Allocator>> : is_copyable<T> {};
template <class T>
struct is_copyable<std::optional<T>> : is_copyable<T> {};
template <class... T>
struct is_copyable<std::tuple<T...>> : std::conjunction<is_copyable<T>...> {};
template <class A, class B>
struct is_copyable<std::pair<A, B>> : std::conjunction<is_copyable<A>, is_copyable<B>> {};

namespace detail {

struct nothing {};

template <class T>
using stored = std::conditional_t<std::is_void_v<T>, nothing, T>;

template <class T>
using const_reference = std::add_lvalue_reference_t<std::conditional_t<std::is_void_v<T>, void, const T>>;

}  // namespace detail

/// How a future ended, as a plain value that owns what it holds: the future's value, or else an error.
template <class T>
class result {
 public:
  template <class... Args>
  explicit result(std::in_place_t /*tag*/, Args&&... args) : value_(std::in_place, std::forward<Args>(args)...) {}
  result(future_state state, const xf::error& failure) noexcept : error_(failure), state_(state) {}

  explicit operator bool() const noexcept { return value_.has_value(); }
  future_state state() const noexcept { return state_; }

  /// Throws the error if there is no value.
  detail::const_reference<T> value() const& {
    if (error_) error_->raise();
    if constexpr (!std::is_void_v<T>) return *value_;
  }
  T value() && {
    if (error_) error_->raise();
    if constexpr (!std::is_void_v<T>) return std::move(*value_);
  }
  detail::const_reference<T> operator*() const& { return value(); }
  T operator*() && { return std::move(*this).value(); }
  const T* operator->() const { return &value(); }

  /// For a cancelled or closed future, an error of that kind. Throws a `state` error if there is a value.
  xf::error error() const {
    if (!error_) throw exception(error_kind::state, "result::error", "the future resolved, so there is no error");
    return *error_;
  }

 private:
  std::optional<detail::stored<T>> value_;
  std::optional<xf::error> error_;
  future_state state_ = future_state::resolved;
};

template <class T>
struct is_copyable<result<T>> : is_copyable<detail::stored<T>> {};

}  // namespace xf
