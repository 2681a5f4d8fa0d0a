#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <xfuture/core/detail/bind_fields.hpp>

// Counts an aggregate's fields by trying to initialise it, and reads names from the compiler's spelling of a template's
// arguments.
namespace xf::reflect::detail {

inline constexpr std::size_t most_fields = 64;

template <std::size_t Index>
struct any_field {
  // Never called, but a function of a type with no linkage must be defined.
  template <class Field>
  operator Field() const {
    std::abort();
  }
};

template <class T>
struct any_base {
  template <class Base>
    requires(std::is_base_of_v<Base, T> && !std::is_same_v<Base, T>)
  operator Base() const {
    std::abort();
  }
};

template <class T, std::size_t... Index>
constexpr bool takes(std::index_sequence<Index...> /*indices*/) {
  return requires { T{any_field<Index>()...}; };
}

// Too few values fail as well if a later field has no default.
template <class T, std::size_t Count = 0>
constexpr std::size_t count_fields() {
  if constexpr (Count > most_fields) {
    return Count;
  } else if constexpr (takes<T>(std::make_index_sequence<Count>()) &&
                       !takes<T>(std::make_index_sequence<Count + 1>())) {
    return Count;
  } else {
    return count_fields<T, Count + 1>();
  }
}

// Braces count each element of a C array as a field, and parentheses do not.
template <class T, std::size_t First, std::size_t... Rest>
constexpr bool has_base_or_array(std::index_sequence<First, Rest...> /*indices*/) {
  if constexpr (requires { T{any_base<T>(), any_field<Rest>()...}; }) return true;
#ifdef __cpp_aggregate_paren_init
  if constexpr (sizeof...(Rest) != 0) return !requires { T(any_field<First>(), any_field<Rest>()...); };
#endif
  return false;
}

template <class T>
constexpr bool can_bind() {
  constexpr std::size_t count = count_fields<T>();
  if constexpr (count == 0 || count > most_fields) {
    return count == 0;
  } else {
    return !has_base_or_array<T>(std::make_index_sequence<count>());
  }
}

template <class Pointer>
struct list_addresses {
  template <class... Field>
  constexpr std::array<Pointer, sizeof...(Field)> operator()(Field&... fields) const noexcept {
    return {std::addressof(fields)...};
  }
};

/// Room for a `T` that is never made. Unlike an `extern` object, it also works for a type with no linkage.
template <class T>
union unmade {
  constexpr unmade() noexcept : nothing() {}
  constexpr ~unmade() {}  // NOLINT(modernize-use-equals-default): that one would be deleted

  char nothing;
  T object;
};

template <class T>
inline constinit const unmade<T> specimen;

/// Clang 16 takes the address of a field as a template's argument only inside a class.
template <class Field>
struct address {
  const Field* of;
};

// These return `auto`, since g++ would add the meaning of any alias to the signature.
template <class T, auto Value>
consteval auto signature_of_value() {
  return std::string_view(__PRETTY_FUNCTION__, sizeof(__PRETTY_FUNCTION__) - 1);
}
template <class T>
consteval auto signature_of_type() {
  return std::string_view(__PRETTY_FUNCTION__, sizeof(__PRETTY_FUNCTION__) - 1);
}

constexpr bool is_in_identifier(char c) noexcept {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         static_cast<unsigned char>(c) >= 0x80;
}

/// Empty if the signature ends in a number, as it does for a value of an enum that has no name.
constexpr std::string_view last_identifier(std::string_view signature) noexcept {
  const char* end = signature.data() + signature.size();
  while (!is_in_identifier(end[-1])) --end;
  const char* start = end;
  while (is_in_identifier(start[-1])) --start;
  if (*start >= '0' && *start <= '9') return {};
  return {start, static_cast<std::size_t>(end - start)};
}

/// A copy of some part of a signature, so that the whole does not stay in the program.
template <std::size_t Size>
struct kept_text {
  constexpr explicit kept_text(std::string_view text) noexcept {
    for (std::size_t at = 0; at < Size; ++at) letters[at] = text[at];
  }
  constexpr std::string_view view() const noexcept { return {letters.data(), Size}; }

  std::array<char, Size + 1> letters{};
};

template <class T, auto Value>
inline constexpr auto name_in =
    kept_text<last_identifier(signature_of_value<T, Value>()).size()>(last_identifier(signature_of_value<T, Value>()));

template <class T>
consteval std::string_view spell_type() {
  const std::string_view signature = signature_of_type<T>();
  const std::size_t start = signature.find("T = ") + 4;
  return signature.substr(start, signature.size() - start - 1);
}

template <class T>
inline constexpr auto spelling_of = kept_text<spell_type<T>().size()>(spell_type<T>());

template <class Indices, class... Field>
struct typed_addresses;
template <std::size_t Index, class Field>
struct nth_address : address<Field> {};
template <std::size_t... Index, class... Field>
struct typed_addresses<std::index_sequence<Index...>, Field...> : nth_address<Index, Field>... {};

template <std::size_t Index, class Field>
constexpr address<Field> pick(const nth_address<Index, Field>& one) noexcept {
  return {one.of};
}
template <std::size_t Index, class Field>
Field type_of(const nth_address<Index, Field>& one);

struct list_typed_addresses {
  template <class... Field>
  constexpr auto operator()(const Field&... fields) const noexcept {
    return typed_addresses<std::index_sequence_for<Field...>, Field...>{{{std::addressof(fields)}}...};
  }
};

template <class T>
inline constexpr auto fields_of_specimen =
    bind_fields(specimen<T>.object, count_of<count_fields<T>()>(), list_typed_addresses());

template <class T, std::size_t... Index>
constexpr std::array<std::string_view, sizeof...(Index)> declared_names(std::index_sequence<Index...> /*indices*/) {
  return {name_in<T, pick<Index>(fields_of_specimen<T>)>.view()...};
}

inline constexpr int least_enumerator = -128;
inline constexpr int most_enumerator = 255;

template <class E>
inline constexpr int first_candidate = std::is_signed_v<std::underlying_type_t<E>> ? least_enumerator : 0;

template <class E>
constexpr std::size_t count_candidates() {
  if (std::is_same_v<std::underlying_type_t<E>, bool>) return 2;
  return sizeof(E) == 1 ? 256 : static_cast<std::size_t>(most_enumerator - first_candidate<E> + 1);
}

// A cast would be no constant for a value outside the range of an unscoped enum.
template <class E>
constexpr E candidate(std::size_t index) noexcept {
  return std::bit_cast<E>(static_cast<std::underlying_type_t<E>>(first_candidate<E> + static_cast<int>(index)));
}

template <class E, std::size_t... Index>
consteval auto find_enumerators(std::index_sequence<Index...> /*indices*/) {
  constexpr std::array<bool, sizeof...(Index)> named = {
      !last_identifier(signature_of_value<void, candidate<E>(Index)>()).empty()...};
  constexpr std::size_t count = [](const auto& flags) {
    std::size_t sum = 0;
    for (const bool flag : flags) sum += flag ? 1 : 0;
    return sum;
  }(named);
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): each is then assigned
  std::array<E, count> values{};
  for (std::size_t index = 0, found = 0; index < named.size(); ++index) {
    if (named[index]) values[found++] = candidate<E>(index);
  }
  return values;
}

}  // namespace xf::reflect::detail
