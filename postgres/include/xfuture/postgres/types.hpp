#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

// Beside these, a parameter may be a string view, a literal or any range, and arrays may nest. A time is sent in whole
// microseconds, and its `max()` is `infinity`. `nlohmann::json` makes a `double` of any number that is no 64-bit
// integer, so read a `std::string` to keep every digit.
namespace xf::postgres {

/// A `uuid`. A plain value.
struct uuid {
  std::array<std::uint8_t, 16> octets{};

  /// With `parse` and `text`, it makes this a string in a typed route.
  static constexpr std::string_view text_format = "uuid";
  /// Reads the usual form with four hyphens, in either case. Throws an `argument` error for anything else.
  static uuid parse(std::string_view text);
  /// That form, in lower case.
  std::string text() const;

  friend auto operator<=>(const uuid&, const uuid&) = default;
};

/// A `numeric` with all its digits, such as "12.50". A plain value, which compares as its text does.
/// Such a column is never read as a `double`: cast it to `float8` for that.
struct numeric {
  std::string text;

  /// With `parse` and `text`, it makes this a string in a typed route.
  static constexpr std::string_view text_format = "decimal";
  /// Reads a decimal number, which may have an exponent, or "NaN", "Infinity" or "-Infinity". Throws an `argument`
  /// error for anything else.
  static numeric parse(std::string_view text);

  friend bool operator==(const numeric&, const numeric&) = default;
};

/// Specialise it to use a type of your own as a parameter or a column, in PostgreSQL's text form. Either member may be
/// left out, and may throw:
///
/// - `static std::string write(const T& value)`
/// - `static T read(std::string_view text)`
template <class T>
struct codec {};

}  // namespace xf::postgres
