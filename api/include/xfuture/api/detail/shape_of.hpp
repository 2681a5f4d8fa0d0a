#pragma once

#include <array>
#include <limits>
#include <utility>

#include <xfuture/api/detail/kind_of.hpp>
#include <xfuture/api/invalid.hpp>

// Makes a type's table.
namespace xf::api::detail {

template <class T>
const shape& shape_of();

template <class... T>
inline constexpr std::array<part, sizeof...(T)> parts_of = {
    part{&shape_of<typename undefaulted<T>::type>, is_a<T, defaulted> || nullable<T>}...};

template <class T>
T& as(void* self) noexcept {
  return *static_cast<T*>(self);
}
template <class T>
const T& as(const void* self) noexcept {
  return *static_cast<const T*>(self);
}

template <class T>
constexpr void set_bounds(shape& made, T least, T most) {
  if constexpr (real<T>) {
    made.least_real = static_cast<double>(least);
    made.most_real = static_cast<double>(most);
  } else {
    made.least = static_cast<std::int64_t>(+least);
    made.most = static_cast<std::uint64_t>(+most);
  }
}

template <class T>
constexpr void add_bounds(shape& made, const T* /*type*/) {
  if constexpr (integer<T> || real<T>) {
    set_bounds(made, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  }
}
template <class T, auto Least, auto Most>
constexpr void add_bounds(shape& made, const between<T, Least, Most>* /*type*/) {
  made.is_bounded = true;
  set_bounds(made, static_cast<T>(Least), static_cast<T>(Most));
}
template <std::size_t Least, std::size_t Most>
constexpr void add_bounds(shape& made, const text<Least, Most>* /*type*/) {
  made.is_bounded = true;
  set_bounds(made, Least, Most);
}
constexpr void add_bounds(shape& made, const file* /*type*/) { made.is_file = true; }

template <class T>
constexpr void add_names(shape& made) {
  made.name = reflect::type_name<T>;
  if constexpr (requires { reflect::describe<T>::name; }) made.name = reflect::describe<T>::name;
  made.names = reflect::field_names<T>;
  made.descriptions = reflect::field_descriptions<T>;
}

template <class T>
const std::size_t* offsets_in(const void* self) {
  static const auto offsets = [self] {
    std::array<std::size_t, reflect::field_count<T>> found{};
    const auto fields = reflect::addresses(as<T>(self));
    for (std::size_t index = 0; index < found.size(); ++index) {
      found[index] = static_cast<std::size_t>(static_cast<const char*>(fields[index]) - static_cast<const char*>(self));
    }
    return found;
  }();
  return offsets.data();
}

template <class T>
concept validates = requires(T value) {
  { value.validate() } -> std::same_as<void>;
};

template <class T, std::size_t... Index>
constexpr void add_fields(shape& made, std::index_sequence<Index...> /*indices*/) {
  add_names<T>(made);
  made.parts = parts_of<reflect::field_type<T, Index>...>;
  made.offsets = &offsets_in<T>;
  if constexpr ((is_a<reflect::field_type<T, Index>, defaulted> || ...)) {
    made.show_default = [](part_writer write) {
      const T fresh = T();
      write({}, std::addressof(fresh));
    };
  }
  if constexpr (validates<T>) made.validate = [](void* self) { as<T>(self).validate(); };
}

template <class T>
constexpr void add_buckets([[maybe_unused]] shape& made) {
  if constexpr (requires(const T& table) { table.bucket_size(0); }) {
    made.is_crowded = [](const void* self, const void* key) {
      const T& table = as<T>(self);
      if (table.size() < most_keys_in_a_bucket) return false;
      if (key != nullptr) {
        return table.bucket_size(table.bucket(as<typename T::key_type>(key))) >= most_keys_in_a_bucket;
      }
      for (std::size_t index = 0; index < table.bucket_count(); ++index) {
        if (table.bucket_size(index) > most_keys_in_a_bucket) return true;
      }
      return false;
    };
  }
}

template <class T>
constexpr void add_items(shape& made) {
  using item = typename T::value_type;
  made.parts = parts_of<item>;
  made.is_set = set_like<T>;
  add_buckets<T>(made);
  made.each = [](const void* self, part_writer write) {
    for (const item& each : as<T>(self)) write({}, std::addressof(each));
  };
  if constexpr (fixed_array<T>) {
    made.is_bounded = true;
    set_bounds(made, std::tuple_size_v<T>, std::tuple_size_v<T>);
  } else {
    made.clear = [](void* self) { as<T>(self).clear(); };
  }
  if constexpr (std::is_default_constructible_v<item> && std::is_move_assignable_v<item>) {
    made.put = [](void* self, [[maybe_unused]] position at, part_reader read) {
      item fresh = item();
      if (!read(std::addressof(fresh))) return true;
      if constexpr (set_like<T>) {
        if (!as<T>(self).insert(std::move(fresh)).second) return false;
      } else if constexpr (fixed_array<T>) {
        as<T>(self)[at.index] = std::move(fresh);
      } else {
        as<T>(self).push_back(std::move(fresh));
      }
      return true;
    };
  }
}

template <class T>
constexpr void add_entries(shape& made) {
  made.parts = parts_of<typename T::mapped_type>;
  add_buckets<T>(made);
  made.clear = [](void* self) { as<T>(self).clear(); };
  made.each = [](const void* self, part_writer write) {
    for (const auto& entry : as<T>(self)) write({0, entry.first}, std::addressof(entry.second));
  };
  if constexpr (std::is_default_constructible_v<typename T::mapped_type>) {
    made.put = [](void* self, position at, part_reader read) {
      read(std::addressof(as<T>(self)[std::string(at.key)]));
      return true;
    };
  }
}

template <class T>
constexpr void add_held(shape& made) {
  using held = held_by<T>;
  made.parts = parts_of<held>;
  made.is_pointer = !is_a<T, std::optional>;
  made.clear = [](void* self) { as<T>(self).reset(); };
  made.each = [](const void* self, part_writer write) {
    if (as<T>(self)) write({}, std::addressof(*as<T>(self)));
  };
  if constexpr (std::is_default_constructible_v<held>) {
    made.put = [](void* self, position /*at*/, part_reader read) {
      if constexpr (is_a<T, std::optional>) {
        read(std::addressof(as<T>(self).emplace()));
      } else {
        auto fresh = std::make_unique<held>();
        read(fresh.get());
        as<T>(self) = std::move(fresh);
      }
      return true;
    };
  }
}

template <class T, std::size_t... Index>
constexpr void add_alternatives(shape& made, std::index_sequence<Index...> /*indices*/) {
  made.parts = parts_of<std::variant_alternative_t<Index, T>...>;
  made.put = [](void* self, position at, part_reader read) {
    static_cast<void>(((at.index == Index && read(std::addressof(as<T>(self).template emplace<Index>()))) || ...));
    return true;
  };
  made.each = [](const void* self, part_writer write) {
    const T& value = as<T>(self);
    ((value.index() == Index ? write({Index}, std::get_if<Index>(&value)) : void()), ...);
  };
}

template <class T>
constexpr void add_codec(shape& made) {
  using wire = typename codec_of<T>::wire;
  made.parts = parts_of<wire>;
  if constexpr (requires { codec_of<T>::format; }) made.format = codec_of<T>::format;
  made.put = [](void* self, position /*at*/, part_reader read) {
    wire sent = wire();
    if (read(std::addressof(sent))) as<T>(self) = codec_of<T>::read(std::move(sent));
    return true;
  };
  made.each = [](const void* self, part_writer write) {
    const wire& sent = codec_of<T>::write(as<T>(self));
    write({}, std::addressof(sent));
  };
}

/// Its one part is the text, as a `std::string`.
template <class T>
constexpr void add_tree(shape& made) {
  made.put = [](void* self, position /*at*/, part_reader read) {
    std::string sent;
    if (read(&sent)) as<T>(self) = T::parse(sent);
    return true;
  };
  made.each = [](const void* self, part_writer write) {
    const std::string sent = as<T>(self).dump(-1, ' ', false, T::error_handler_t::replace);
    write({}, &sent);
  };
}

template <class T>
constexpr shape make_shape() {
  constexpr kind is = kind_of<T>();
  shape made{is, static_cast<std::uint8_t>(json_types_of<T>()), sizeof(T)};
  if constexpr (requires { reflect::describe<T>::description; }) made.description = reflect::describe<T>::description;
  if constexpr (is == kind::enumeration) {
    add_names<T>(made);
    made.enumerators = reflect::enumerators<T>.data();
  } else if constexpr (is == kind::time) {
    made.ticks_in_a_second = T::period::den;
  } else if constexpr (is == kind::object) {
    add_fields<T>(made, std::make_index_sequence<reflect::field_count<T>>());
  } else if constexpr (is == kind::array) {
    add_items<T>(made);
  } else if constexpr (is == kind::map) {
    add_entries<T>(made);
  } else if constexpr (is == kind::nullable) {
    add_held<T>(made);
  } else if constexpr (is == kind::variant) {
    add_alternatives<T>(made, std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (is == kind::converted) {
    add_codec<T>(made);
  } else if constexpr (is == kind::tree) {
    add_tree<T>(made);
  } else {
    add_bounds(made, static_cast<const T*>(nullptr));
  }
  return made;
}

template <class T>
inline constexpr bool has_a_form_in_json = kind_of<T>() != kind::unusable;

template <class T>
inline constexpr bool is_validate_sound =
    validates<T> || !requires { requires std::is_member_function_pointer_v<decltype(&T::validate)>; };

template <class T>
const shape& shape_of() {
  if constexpr (is_a<T, defaulted>) {
    return shape_of<typename undefaulted<T>::type>();
  } else {
    static_assert(
        has_a_form_in_json<T>,
        "this type has no form in JSON: use a bool, a number, a std::string, an enum, a time point, a container, "
        "or a struct of up to 64 assignable public fields with no constructor, base or C array, or else "
        "specialise api::codec");
    if constexpr (kind_of<T>() == kind::object) {
      static_assert(is_validate_sound<T>, "validate() takes nothing, returns void, and throws api::invalid to refuse");
    } else if constexpr (kind_of<T>() == kind::variant) {
      static_assert(are_distinct(static_cast<T*>(nullptr)),
                    "the alternatives of a variant must be different types of JSON, such as a string and an array");
    } else if constexpr (kind_of<T>() == kind::enumeration) {
      static_assert(!reflect::enumerators<T>.empty(),
                    "this enum has no enumerator from -128 to 255: list its values in reflect::describe");
    }
    static constexpr shape table = make_shape<T>();
    return table;
  }
}

}  // namespace xf::api::detail
