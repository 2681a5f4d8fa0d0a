#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>

#include <xfuture/api/detail/shape.hpp>
#include <xfuture/api/values.hpp>
#include <xfuture/core/reflect.hpp>

// Sorts types by their form in JSON. Containers and nlohmann/json are known by their members, so that their headers
// need not be parsed.
namespace xf::api::detail {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

template <class T>
struct undefaulted {
  using type = T;
};
template <class T>
struct undefaulted<defaulted<T>> {
  using type = T;
};

template <class T>
struct codec_of : codec<T> {};

[[noreturn]] void refuse_bad_date();

template <>
struct codec_of<std::chrono::year_month_day> {
  using wire = std::chrono::sys_days;
  static std::chrono::year_month_day read(wire day) noexcept { return day; }
  static wire write(std::chrono::year_month_day day) {
    if (!day.ok()) refuse_bad_date();
    return day;
  }
};

template <class T>
concept has_codec = requires { typename codec_of<T>::wire; };

template <class T>
concept json_tree = requires {
  typename T::json_pointer;
  typename T::error_handler_t;
};

template <class T>
concept nullable = is_a<T, std::optional> || is_a<T, std::shared_ptr> || is_a<T, std::unique_ptr>;

template <class T>
using held_by = std::remove_cvref_t<decltype(*std::declval<T&>())>;

template <class T>
concept map_like = requires { typename T::mapped_type; } && std::same_as<typename T::key_type, std::string> &&
                   requires { typename T::insert_return_type; };

template <class T>
concept set_like =
    requires { typename T::insert_return_type; } && std::same_as<typename T::key_type, typename T::value_type>;

template <class T>
concept sequence = !requires { typename T::traits_type; } && requires(T items, typename T::value_type item) {
  items.push_back(std::move(item));
  items.clear();
};

template <class T>
concept fixed_array = std::same_as<T, std::array<typename T::value_type, std::tuple_size<T>::value>>;

template <class T>
concept exact_time =
    std::same_as<T, std::chrono::sys_time<typename T::duration>> && std::signed_integral<typename T::rep> &&
    sizeof(T) == 8 && T::period::num == 1 &&
    (T::period::den == 1 || T::period::den == 1000 || T::period::den == 1'000'000 || T::period::den == 1'000'000'000);

template <class T>
constexpr kind scalar_kind_of() {
  if (std::same_as<T, std::monostate>) return kind::null;
  if (std::same_as<T, bool>) return kind::boolean;
  if (integer<T>) return std::is_signed_v<T> ? kind::signed_integer : kind::unsigned_integer;
  if (real<T>) return kind::real;
  if (std::same_as<T, std::string> || std::same_as<T, file>) return kind::string;
  if (std::is_enum_v<T>) return kind::enumeration;
  if (std::same_as<T, std::chrono::sys_days>) return kind::date;
  return exact_time<T> ? kind::time : kind::unusable;
}

/// It looks no deeper than `T` itself.
template <class T>
constexpr kind kind_of() {
  if constexpr (!std::is_default_constructible_v<T> || !std::is_move_assignable_v<T>) {
    return kind::unusable;
  } else if constexpr (has_codec<T>) {
    return kind::converted;
  } else if constexpr (scalar_kind_of<typename unbounded<T>::type>() != kind::unusable) {
    return scalar_kind_of<typename unbounded<T>::type>();
  } else if constexpr (std::same_as<T, raw_json> || json_tree<T>) {
    return json_tree<T> ? kind::tree : kind::raw;
  } else if constexpr (nullable<T> || is_a<T, std::variant>) {
    return nullable<T> ? kind::nullable : kind::variant;
  } else if constexpr (map_like<T>) {
    return kind::map;
  } else if constexpr (sequence<T> || set_like<T> || fixed_array<T>) {
    return kind::array;
  } else {
    return reflect::aggregate<T> ? kind::object : kind::unusable;
  }
}

template <class T>
constexpr unsigned json_types_of();

template <class... T>
constexpr unsigned json_types_of_any(const std::variant<T...>* /*type*/) {
  return (json_types_of<T>() | ...);
}

/// Whether the type of a JSON value is enough to choose an alternative.
template <class... T>
constexpr bool are_distinct(const std::variant<T...>* type) {
  return (json_types_of<T>() + ...) == json_types_of_any(type);
}

template <class T>
constexpr unsigned json_types_of() {
  constexpr kind is = kind_of<T>();
  if constexpr (is_a<T, defaulted>) {
    return json_types_of<typename undefaulted<T>::type>();
  } else if constexpr (is == kind::converted) {
    return json_types_of<typename codec_of<T>::wire>();
  } else if constexpr (is == kind::nullable) {
    return json_null | json_types_of<held_by<T>>();
  } else if constexpr (is == kind::variant) {
    return json_types_of_any(static_cast<T*>(nullptr));
  } else {
    switch (is) {
      case kind::unusable: return 0;
      case kind::null: return json_null;
      case kind::boolean: return json_boolean;
      case kind::signed_integer:
      case kind::unsigned_integer:
      case kind::real: return json_number;
      case kind::array: return json_array;
      case kind::object:
      case kind::map: return json_object;
      case kind::raw:
      case kind::tree: return json_any;
      default: return json_string;
    }
  }
}

/// Whether one piece of text can stand for a `T`, as in a path.
template <class T>
constexpr bool is_scalar() {
  if constexpr (has_codec<T>) {
    return is_scalar<typename codec_of<T>::wire>();
  } else {
    return kind_of<T>() >= kind::boolean && kind_of<T>() <= kind::date;
  }
}

/// Whether the values of one name in a query can.
template <class T>
constexpr bool is_scalar_or_list() {
  if constexpr (is_a<T, defaulted>) {
    return is_scalar_or_list<typename undefaulted<T>::type>();
  } else if constexpr (kind_of<T>() == kind::nullable) {
    return is_scalar_or_list<held_by<T>>();
  } else if constexpr (kind_of<T>() == kind::array) {
    return is_scalar<typename T::value_type>();
  } else {
    return is_scalar<T>();
  }
}

template <class T>
constexpr bool is_flat_struct() {
  if constexpr (kind_of<T>() == kind::object) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (is_scalar_or_list<reflect::field_type<T, Index>>() && ...);
    }(std::make_index_sequence<reflect::field_count<T>>());
  } else {
    return false;
  }
}

}  // namespace xf::api::detail
