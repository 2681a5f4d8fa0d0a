#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/core/detail/pool.hpp>

// The typed values of a request: its parameters, and the slots that middleware fills.
namespace xf::http::detail {

template <class T>
concept parameter = std::same_as<T, std::string> || std::integral<T> || std::floating_point<T>;

struct parameter_name {
  std::string_view place;
  std::string_view name;
};

/// Each throws a 400 that names the parameter.
std::int64_t parse_signed(std::string_view text, parameter_name whose, std::int64_t least, std::int64_t most);
std::uint64_t parse_unsigned(std::string_view text, parameter_name whose, std::uint64_t most);
double parse_real(std::string_view text, parameter_name whose, long double most);
bool parse_bool(std::string_view text, parameter_name whose);

template <parameter T>
T parse_parameter(std::string text, parameter_name whose) {
  using limits = std::numeric_limits<T>;
  if constexpr (std::same_as<T, std::string>) {
    return text;
  } else if constexpr (std::same_as<T, bool>) {
    return parse_bool(text, whose);
  } else if constexpr (std::floating_point<T>) {
    return static_cast<T>(parse_real(text, whose, limits::max()));
  } else if constexpr (std::signed_integral<T>) {
    return static_cast<T>(parse_signed(text, whose, limits::min(), limits::max()));
  } else {
    return static_cast<T>(parse_unsigned(text, whose, limits::max()));
  }
}

/// Its address stands for the type. It is not const, so that no linker folds two into one.
template <class T>
inline char slot_key = 0;

struct slot : xf::detail::pooled {
  explicit slot(const void* type) noexcept : key(type) {}
  slot(const slot&) = delete;
  slot& operator=(const slot&) = delete;
  virtual ~slot() = default;

  const void* key;
  slot* next = nullptr;
  bool is_lent = false;  // to middleware that has passed the request on
};

template <class T>
struct typed_slot : slot {
  static_assert(alignof(T) <= alignof(std::max_align_t), "a request cannot hold an over-aligned value");

  explicit typed_slot(T&& kept) : slot(&slot_key<T>), value(std::move(kept)) {}

  T value;
};

[[noreturn]] void refuse_missing_slot();

}  // namespace xf::http::detail
