#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <xfuture/redis/detail/words.hpp>

namespace xf::redis {
class reply;
}

namespace xf::redis::detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

/// Makes values from a whole reply that has been checked, and which it borrows. It recurses only as deep as the type
/// that is asked for. Each method takes one element, and throws if that is an error or of another kind.
class decoder {
 public:
  explicit decoder(std::string_view wire) noexcept : rest_(wire) {}

  template <class T>
  T take() {
    if constexpr (std::same_as<T, reply>) {
      return T(bytes(take_whole()));
    } else if constexpr (is_optional<T>) {
      return skip_nil() ? T() : T(take<typename T::value_type>());
    } else if constexpr (one_of<T, std::string, bytes>) {
      return T(take_text());
    } else if constexpr (std::same_as<T, bool>) {
      return take_bool();
    } else if constexpr (number<T>) {
      const std::string_view text = take_text();
      T value{};
      const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
      if (fault != std::errc() || end != text.data() + text.size()) refuse_number();
      return value;
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      take_list_of(std::tuple_size_v<T>);
      return take_members<T>(std::make_index_sequence<std::tuple_size_v<T>>());
    } else {
      static_assert(
          requires(T all, typename T::value_type one) { all.insert(all.end(), std::move(one)); },
          "a Redis reply becomes a redis::reply, std::string, xf::bytes, bool or number, or an optional, "
          "tuple or container of those");
      return take_all<T>();
    }
  }

  /// The elements follow.
  std::size_t take_list();
  /// Of a string or a number.
  std::string_view take_text();
  /// Of any kind, an error too, as it stands on the wire.
  std::string_view take_whole();

 private:
  template <class T, std::size_t... Index>
  T take_members(std::index_sequence<Index...> /*all*/) {
    return T{take<std::remove_const_t<std::tuple_element_t<Index, T>>>()...};
  }

  template <class T>
  T take_all() {
    using member = typename T::value_type;
    T all;
    std::size_t count = take_list();
    if constexpr (pair_like<member>) {
      // Most commands give pairs as one flat list, and those of streams as a list of lists.
      if (!rest_.starts_with('*')) {
        for (count = half_of(count); count != 0; --count) {
          all.insert(all.end(), take_members<member>(std::make_index_sequence<2>()));
        }
      }
    }
    for (; count != 0; --count) all.insert(all.end(), take<member>());
    return all;
  }

  bool skip_nil();
  bool take_bool();
  void take_list_of(std::size_t count);
  static std::size_t half_of(std::size_t count);
  [[noreturn]] static void refuse_number();

  std::string_view rest_;
};

}  // namespace xf::redis::detail
