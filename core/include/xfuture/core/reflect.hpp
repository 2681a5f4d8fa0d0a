#pragma once

#include <array>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <xfuture/core/detail/reflection.hpp>

// The fields of plain structs and the names of enums, with no macro. All of it is for any thread, and all text is
// static.
namespace xf::reflect {

/// What `describe` says of one field, or of one enumerator.
struct field {
  std::string_view member;            ///< as it is declared
  std::string_view name = {};         ///< what others call it, if that differs
  std::string_view description = {};  ///< for documents that are made from the type
};

/// Specialise it, before the type is used, with any of these static constexpr members:
///
/// - `name` and `description`, of the type;
/// - `fields`, an array of `reflect::field`;
/// - `values`, an array of all the enumerators, for an enum that has some outside -128 to 255.
template <class T>
struct describe {};

/// A struct with up to 64 public fields, and no constructor, base class or C array.
/// Its fields may not be references or bit-fields.
template <class T>
concept aggregate = std::is_class_v<T> && std::is_aggregate_v<T> && !requires { std::tuple_size<T>::value; } &&
                    detail::can_bind<std::remove_cv_t<T>>();

template <aggregate T>
inline constexpr std::size_t field_count = detail::count_fields<std::remove_cv_t<T>>();

/// Without any `const`.
template <aggregate T, std::size_t Index>
using field_type = decltype(detail::type_of<Index>(detail::fields_of_specimen<std::remove_cv_t<T>>));

/// Where each field of `object` is, in the order of their declarations.
template <aggregate T>
constexpr auto addresses(T& object) noexcept {
  using pointer = std::conditional_t<std::is_const_v<T>, const void*, void*>;
  return detail::bind_fields(object, detail::count_of<field_count<T>>(), detail::list_addresses<pointer>());
}

/// As the compiler spells it, with its namespaces.
template <class T>
inline constexpr std::string_view type_name = detail::spelling_of<T>.view();

namespace detail {

template <class E>
consteval auto list_enumerators() {
  if constexpr (requires { describe<E>::values; }) {
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): each is then assigned
    std::array<E, std::size(describe<E>::values)> values{};
    for (std::size_t index = 0; index < values.size(); ++index) values[index] = describe<E>::values[index];
    return values;
  } else {
    return find_enumerators<E>(std::make_index_sequence<count_candidates<E>()>());
  }
}

}  // namespace detail

/// The values of an enum that have a name.
template <class E>
  requires std::is_enum_v<E>
inline constexpr auto enumerators = detail::list_enumerators<E>();

namespace detail {

template <class T>
consteval auto members_of() {
  if constexpr (std::is_enum_v<T>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return std::array<std::string_view, sizeof...(Index)>{name_in<void, enumerators<T>[Index]>.view()...};
    }(std::make_index_sequence<enumerators<T>.size()>());
  } else {
    return declared_names<T>(std::make_index_sequence<field_count<T>>());
  }
}

template <class T>
consteval auto described(std::string_view field::* part) {
  const auto members = members_of<T>();
  auto texts = part == &field::name ? members : decltype(members){};
  if constexpr (requires { describe<T>::fields; }) {
    for (const field& each : describe<T>::fields) {
      for (std::size_t index = 0; index < members.size(); ++index) {
        if (members[index] == each.member && !(each.*part).empty()) texts[index] = each.*part;
      }
    }
  }
  return texts;
}

template <class T>
consteval bool describes_only_members() {
  for (const field& each : describe<T>::fields) {
    bool found = false;
    for (const std::string_view member : members_of<T>()) found = found || member == each.member;
    if (!found) return false;
  }
  return true;
}

template <std::size_t Count>
consteval bool all_differ(const std::array<std::string_view, Count>& names) {
  for (std::size_t one = 0; one < Count; ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      if (names[one] == names[other]) return false;
    }
  }
  return true;
}

template <class T>
consteval auto checked_names() {
  if constexpr (requires { describe<T>::fields; }) {
    static_assert(describes_only_members<T>(), "reflect::describe names a member that this type does not have");
    static_assert(all_differ(described<T>(&field::name)), "reflect::describe gives two members the same name");
  }
  return described<T>(&field::name);
}

}  // namespace detail

/// An array with the name of each field, or of each of the `enumerators`, as `describe` has renamed them.
template <class T>
  requires(aggregate<T> || std::is_enum_v<T>)
inline constexpr auto field_names = detail::checked_names<std::remove_cv_t<T>>();

/// The same for their descriptions, which are empty unless `describe` gives them.
template <class T>
  requires(aggregate<T> || std::is_enum_v<T>)
inline constexpr auto field_descriptions = detail::described<std::remove_cv_t<T>>(&field::description);

/// Empty if `value` is none of the `enumerators`.
template <class E>
  requires std::is_enum_v<E>
constexpr std::string_view name_of(E value) noexcept {
  for (std::size_t index = 0; index < enumerators<E>.size(); ++index) {
    if (enumerators<E>[index] == value) return field_names<E>[index];
  }
  return {};
}

template <class E>
  requires std::is_enum_v<E>
constexpr std::optional<E> value_of(std::string_view name) noexcept {
  for (std::size_t index = 0; index < enumerators<E>.size(); ++index) {
    if (field_names<E>[index] == name) return enumerators<E>[index];
  }
  return std::nullopt;
}

}  // namespace xf::reflect
