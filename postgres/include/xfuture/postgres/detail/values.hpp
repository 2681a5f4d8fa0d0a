#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/reflect.hpp>
#include <xfuture/postgres/types.hpp>

// Turns C++ values into PostgreSQL's text forms, and back.
namespace xf::postgres::detail {

/// One value of a result. `type` is the OID of its column's type, or zero if that is not known.
struct cell {
  std::optional<std::string_view> text;
  std::uint32_t type = 0;
};

struct array_element {
  std::optional<std::string> text;
  std::uint32_t type = 0;
};

/// Throws a `range` error.
[[noreturn]] void refuse_value(std::string_view why);

bool read_bool(std::string_view text);
std::int64_t read_signed(std::string_view text, std::int64_t least, std::int64_t most);
std::uint64_t read_unsigned(std::string_view text, std::uint64_t most);
void read_real(const cell& from, float& into);
void read_real(const cell& from, double& into);
numeric read_numeric(std::string_view text);
std::string read_string(const cell& from);
std::chrono::microseconds read_time(std::string_view text);
std::chrono::microseconds read_duration(std::string_view text);
/// `count * times / over`, if that is whole and at most `most` in size.
std::int64_t scale_exactly(std::int64_t count, std::int64_t times, std::int64_t over, std::uint64_t most);
std::vector<array_element> read_array(const cell& from, bool of_arrays);

void write_number(std::string& out, std::int64_t value);
void write_number(std::string& out, std::uint64_t value);
void write_number(std::string& out, float value);
void write_number(std::string& out, double value);
void write_hex(std::string& out, std::string_view data);
void write_time(std::string& out, std::chrono::microseconds since_epoch);
void write_duration(std::string& out, std::chrono::microseconds length);
void write_quoted(std::string& out, std::string_view element);

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <class... Arguments, template <class...> class Template>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
concept integer = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char> && sizeof(T) <= 8;
template <class T>
concept real = std::same_as<T, float> || std::same_as<T, double>;
template <class T>
concept system_time = is_a<T, std::chrono::time_point> && std::same_as<typename T::clock, std::chrono::system_clock>;
template <class T>
concept has_reader = requires(std::string_view text) { codec<T>::read(text); };
template <class T>
concept has_writer = requires(const T& value) { codec<T>::write(value); };
/// Such as `nlohmann::json`.
template <class T>
concept json = requires(const T& value, std::string_view text) {
  { value.dump() } -> std::same_as<std::string>;
  { T::parse(text) } -> std::same_as<T>;
};
/// Such as `api::text`.
template <class T>
concept wrapper = !has_writer<T> && !has_reader<T> && !json<T> && std::convertible_to<const T&, typename T::value_type>;
template <class T>
concept string_like = !json<T> && std::convertible_to<const T&, std::string_view>;
template <class T>
concept array_like = !has_writer<T> && !json<T> && !string_like<T> && !wrapper<T> && !std::same_as<T, bytes> &&
                     requires(const T& range) { std::begin(range) != std::end(range); };

template <class T>
inline constexpr bool unusable = false;

template <class Duration>
Duration from_microseconds(std::chrono::microseconds length) {
  using rep = typename Duration::rep;
  if constexpr (std::floating_point<rep>) {
    return length;
  } else {
    using factor = std::ratio_divide<std::micro, typename Duration::period>;
    if (std::unsigned_integral<rep> && length.count() < 0) refuse_value("it is negative");
    return Duration(
        static_cast<rep>(scale_exactly(length.count(), factor::num, factor::den, std::numeric_limits<rep>::max())));
  }
}

template <class Duration>
std::chrono::microseconds to_microseconds(Duration length) {
  constexpr double most_seconds = 9e12;
  const double seconds = std::chrono::duration<double>(length).count();
  const bool is_in_range = seconds > -most_seconds && seconds < most_seconds;
  if (!is_in_range) refuse_value("the time is out of range");
  if constexpr (std::floating_point<typename Duration::rep>) {
    return std::chrono::round<std::chrono::microseconds>(length);  // 1.001 is a little less than that
  } else {
    return std::chrono::floor<std::chrono::microseconds>(length);
  }
}

template <class T>
T read_value(const cell& from);

template <class T>
T read_present(const cell& from) {
  [[maybe_unused]] const std::string_view text = *from.text;
  if constexpr (has_reader<T>) {
    return codec<T>::read(text);
  } else if constexpr (std::same_as<T, bool>) {
    return read_bool(text);
  } else if constexpr (integer<T> && std::is_signed_v<T>) {
    return static_cast<T>(read_signed(text, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  } else if constexpr (integer<T>) {
    return static_cast<T>(read_unsigned(text, std::numeric_limits<T>::max()));
  } else if constexpr (real<T>) {
    T value{};
    read_real(from, value);
    return value;
  } else if constexpr (std::same_as<T, std::string> || std::same_as<T, bytes>) {
    return read_string(from);
  } else if constexpr (std::same_as<T, numeric>) {
    return read_numeric(text);
  } else if constexpr (std::same_as<T, uuid> || json<T>) {
    return T::parse(text);
  } else if constexpr (std::is_enum_v<T>) {
    if (const auto named = reflect::value_of<T>(text)) return *named;
    refuse_value("the enum has no value of that name");
  } else if constexpr (system_time<T>) {
    if (text.ends_with("infinity")) return text.starts_with('-') ? T::min() : T::max();
    return T(from_microseconds<typename T::duration>(read_time(text)));
  } else if constexpr (is_a<T, std::chrono::duration>) {
    return from_microseconds<T>(read_duration(text));
  } else if constexpr (is_a<T, std::vector>) {
    T values;
    for (const array_element& each : read_array(from, is_a<typename T::value_type, std::vector>)) {
      values.push_back(read_value<typename T::value_type>({each.text, each.type}));
    }
    return values;
  } else {
    static_assert(unusable<T>, "a column cannot be read as this type: specialise xf::postgres::codec for it");
  }
}

template <class T>
T read_value(const cell& from) {
  if constexpr (is_a<T, std::optional>) {
    if (!from.text) return std::nullopt;
    return T(std::in_place, read_value<typename T::value_type>(from));
  } else if constexpr (wrapper<T>) {
    return T(read_value<typename T::value_type>(from));
  } else {
    if (!from.text) refuse_value("it is NULL, which needs a std::optional");
    return read_present<T>(from);
  }
}

/// Calls `use` with the value inside any optionals and wrappers. Returns false, without a call, for a NULL.
template <class T, class Use>
bool with_present(const T& value, const Use& use) {
  if constexpr (std::same_as<T, std::nullopt_t> || std::is_null_pointer_v<T>) {
    return false;
  } else if constexpr (is_a<T, std::optional>) {
    return value.has_value() && with_present(*value, use);
  } else if constexpr (wrapper<T>) {
    const typename T::value_type& inside = value;
    return with_present(inside, use);
  } else {
    if constexpr (std::is_pointer_v<T>) {
      if (value == nullptr) return false;
    }
    use(value);
    return true;
  }
}

template <class T>
void write_value(std::string& out, const T& value);

template <class Range>
void write_array(std::string& out, const Range& elements) {
  const auto write_element = [&out]<class Element>(const Element& present) {
    std::string text;
    write_value(text, present);
    array_like<Element> ? static_cast<void>(out += text) : write_quoted(out, text);
  };
  out += '{';
  for (const auto& each : elements) {
    if (out.back() != '{') out += ',';
    if (!with_present(each, write_element)) out += "NULL";
  }
  out += '}';
}

template <class T>
void write_value(std::string& out, const T& value) {
  if constexpr (has_writer<T>) {
    out += codec<T>::write(value);
  } else if constexpr (std::same_as<T, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (integer<T>) {
    write_number(out, std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{value});
  } else if constexpr (real<T>) {
    write_number(out, value);
  } else if constexpr (json<T>) {
    out += value.dump();
  } else if constexpr (std::same_as<T, bytes>) {
    write_hex(out, value.view());
  } else if constexpr (string_like<T>) {
    out += std::string_view(value);
  } else if constexpr (std::same_as<T, numeric>) {
    out += value.text;
  } else if constexpr (std::same_as<T, uuid>) {
    out += value.text();
  } else if constexpr (std::is_enum_v<T>) {
    if (reflect::name_of(value).empty()) refuse_value("the enum's value has no name");
    out += reflect::name_of(value);
  } else if constexpr (system_time<T>) {
    if (value == T::max() || value == T::min()) {
      out += value == T::max() ? "infinity" : "-infinity";
    } else {
      write_time(out, to_microseconds(value.time_since_epoch()));
    }
  } else if constexpr (is_a<T, std::chrono::duration>) {
    write_duration(out, to_microseconds(value));
  } else if constexpr (array_like<T>) {
    write_array(out, value);
  } else {
    static_assert(unusable<T>, "this type cannot be a parameter: specialise xf::postgres::codec for it");
  }
}

}  // namespace xf::postgres::detail
