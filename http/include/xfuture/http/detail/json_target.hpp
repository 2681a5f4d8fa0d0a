#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <ranges>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>
#include <xfuture/http/detail/aggregate_fields.hpp>

// nlohmann/json converts as a cast does, and only a change to the whole program could stop that. So the loss is found
// afterwards, by looking at what a conversion has made.
namespace xf::http::detail {

/// What a converted value holds.
struct json_contents {
  /// Adds a value that can be seen only as its `to_json` writes it.
  void add_written(const nlohmann::json& written);

  std::vector<long double> numbers;  // a type that holds every integer exactly
  bool may_drop_values = false;      // as an enum does with an unknown name, and a tuple with one element too many
};

/// A type to convert to, for code that is no template. Each function throws if the conversion does.
struct json_target {
  void (*convert)(const nlohmann::json&);
  json_contents (*inspect)(const nlohmann::json&);
  nlohmann::json (*round_trip)(const nlohmann::json&);  // null if the type has no `to_json`
};

template <class T, template <class...> class Template>
inline constexpr bool is_instance_of = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance_of<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool is_owning_pointer = false;
template <class T>
inline constexpr bool is_owning_pointer<std::unique_ptr<T>> =
    requires { requires sizeof(T) != 0 && !std::is_abstract_v<T>; };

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
void add_contents(const T& value, json_contents& seen) {
  [[maybe_unused]] const auto add_each = [&seen](const auto&... parts) { (detail::add_contents(parts, seen), ...); };
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, nlohmann::json> ||
                std::is_convertible_v<T, std::string_view>) {
    // Nothing is ever cast to one of these.
  } else if constexpr (std::is_arithmetic_v<T>) {
    seen.numbers.push_back(static_cast<long double>(value));
  } else if constexpr (std::is_enum_v<T>) {
    seen.may_drop_values = true;
    add_each(static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (is_instance_of<T, std::chrono::duration>) {
    add_each(value.count());
  } else if constexpr (is_instance_of<T, std::optional> || is_owning_pointer<T>) {
    if (value) add_each(*value);
  } else if constexpr (is_instance_of<T, std::variant>) {
    std::visit(add_each, value);
  } else if constexpr (is_instance_of<T, std::pair> || is_instance_of<T, std::tuple>) {
    seen.may_drop_values = true;
    std::apply(add_each, value);
  } else if constexpr (field_count<T>() != 0) {
    first_fields<field_count<T>()>::pass(value, add_each);
  } else if constexpr (requires { requires !std::is_same_v<T, std::ranges::range_value_t<const T>>; }) {
    if constexpr (std::is_aggregate_v<T>) seen.may_drop_values = true;
    for (const auto& element : value) add_each(element);
  } else if constexpr (has_to_json<T>()) {
    seen.may_drop_values = true;
    seen.add_written(nlohmann::json(value));
  }
}

template <class T>
constexpr json_target json_target_of() {
  json_target target{[](const nlohmann::json& document) { static_cast<void>(document.get<T>()); },
                     [](const nlohmann::json& document) {
                       json_contents seen;
                       detail::add_contents(document.get<T>(), seen);
                       return seen;
                     },
                     nullptr};
  if constexpr (has_to_json<T>()) {
    target.round_trip = [](const nlohmann::json& document) { return nlohmann::json(document.get<T>()); };
  }
  return target;
}

}  // namespace xf::http::detail
