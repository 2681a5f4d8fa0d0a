#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <xfuture/api/detail/shape.hpp>

// Values that are one piece of text, whether that comes from JSON, a URL or a header.
// Each reader gives what is wrong with the text, or an empty string once it has stored the value.
namespace xf::api::detail {

/// By JSON's grammar.
bool is_number(std::string_view token) noexcept;
/// `token` is such a number, but may have leading zeros.
std::string read_number(const shape& type, std::string_view token, void* value);
/// For a string, an enum, a time or a date.
std::string read_string(const shape& type, std::string_view content, void* value);
/// What to say of a value of another type altogether, such as "must be an integer".
std::string expectation_of(const shape& type);

/// An integer of `size` bytes.
std::int64_t load_signed(const void* value, std::size_t size) noexcept;
std::uint64_t load_unsigned(const void* value, std::size_t size) noexcept;
void store_integer(std::uint64_t bits, void* value, std::size_t size) noexcept;

/// Throws an `argument` error if it has none.
std::string_view name_of_enumerator(const shape& type, const void* value);
/// The bounds of a number, as JSON.
std::string least_of(const shape& type);
std::string most_of(const shape& type);

}  // namespace xf::api::detail
