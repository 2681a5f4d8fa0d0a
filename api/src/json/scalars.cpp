#include "api/src/json/scalars.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include <xfuture/api/values.hpp>
#include <xfuture/core/error.hpp>

#include "api/src/json/times.hpp"
#include "api/src/json/utf8.hpp"

namespace xf::api::detail {
namespace {

template <class Number>
Number load(const void* value) noexcept {
  Number loaded;
  std::memcpy(&loaded, value, sizeof(loaded));
  return loaded;
}

template <class Number>
void store(Number number, void* value) noexcept {
  std::memcpy(value, &number, sizeof(number));
}

template <class Number, class... Format>
std::string printed(Number number, Format... format) {
  std::array<char, 320> digits;  // the greatest double has 309
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number, format...).ptr};
}

std::string_view take_digits(std::string_view& rest) noexcept {
  std::size_t count = 0;
  while (count < rest.size() && rest[count] >= '0' && rest[count] <= '9') ++count;
  const std::string_view digits = rest.substr(0, count);
  rest.remove_prefix(count);
  return digits;
}

bool take_sign(std::string_view& rest, char sign) noexcept {
  if (!rest.starts_with(sign)) return false;
  rest.remove_prefix(1);
  return true;
}

/// A number's size, exactly: digits with no zero at either end, times a power of ten.
struct decimal {
  explicit decimal(std::string_view token) {
    take_sign(token, '-');
    digits = take_digits(token);
    if (take_sign(token, '.')) {
      const std::string_view fraction = take_digits(token);
      digits += fraction;
      power -= static_cast<std::int64_t>(fraction.size());
    }
    if (take_sign(token, 'e') || take_sign(token, 'E')) {
      const bool is_small = !take_sign(token, '+') && take_sign(token, '-');
      std::int64_t exponent = 0;
      for (const char digit : token) exponent = std::min((exponent * 10) + (digit - '0'), std::int64_t{1} << 40);
      power += is_small ? -exponent : exponent;
    }
    const std::size_t kept = digits.find_last_not_of('0') + 1;
    power = kept == 0 ? 0 : power + static_cast<std::int64_t>(digits.size() - kept);
    digits.resize(kept);
    digits.erase(0, digits.find_first_not_of('0'));
  }

  bool operator==(const decimal&) const = default;

  std::string digits;
  std::int64_t power = 0;
};

std::string out_of_range(const shape& type) { return "must be from " + least_of(type) + " to " + most_of(type); }

std::string read_integer(const shape& type, std::string_view token, void* value) {
  const bool is_negative = take_sign(token, '-');
  std::uint64_t size = 0;
  std::from_chars_result read = std::from_chars(token.data(), token.data() + token.size(), size);
  if (read.ptr != token.data() + token.size()) {  // 2.0 and 1e3 are integers too
    const decimal exact(token);
    if (exact.power < 0) return expectation_of(type);
    if (exact.power > 20) return out_of_range(type);
    const std::string whole = '0' + exact.digits + std::string(static_cast<std::size_t>(exact.power), '0');
    read.ec = std::from_chars(whole.data(), whole.data() + whole.size(), size).ec;
  }
  if (read.ec != std::errc()) return out_of_range(type);

  const std::uint64_t bits = is_negative ? 0 - size : size;
  if (type.is == kind::unsigned_integer) {
    const bool fits =
        (!is_negative || size == 0) && size >= static_cast<std::uint64_t>(type.least) && size <= type.most;
    if (!fits) return out_of_range(type);
  } else {
    const auto number = static_cast<std::int64_t>(bits);
    const bool wraps = size != 0 && (number < 0) != is_negative;
    if (wraps || number < type.least || number > static_cast<std::int64_t>(type.most)) return out_of_range(type);
  }
  store_integer(bits, value, type.size);
  return {};
}

// An integer such as an id must come back as it was sent: in all its digits, or in the fewest that tell it apart.
template <class Real>
bool would_change(std::string_view token, Real nearest) {
  constexpr std::size_t always_exact = std::numeric_limits<Real>::digits10;
  if (token.size() <= always_exact || token.find_first_of(".eE") != std::string_view::npos) return false;
  const decimal sent(token);
  return sent != decimal(printed(nearest, std::chars_format::scientific)) &&
         sent != decimal(printed(nearest, std::chars_format::fixed, 0));
}

template <class Real>
std::string read_real(const shape& type, std::string_view token, void* value) {
  Real number = 0;
  if (std::from_chars(token.data(), token.data() + token.size(), number).ec != std::errc()) {
    return type.is_bounded && decimal(token).power >= 0 ? out_of_range(type) : "is too large, or too near to zero";
  }
  if (number < static_cast<Real>(type.least_real) || number > static_cast<Real>(type.most_real)) {
    return out_of_range(type);
  }
  if (would_change(token, number)) return "has more digits than can be kept";
  store(number, value);
  return {};
}

std::string about_length(std::uint64_t least, std::uint64_t most) {
  const std::string count = least == most      ? std::to_string(most)
                            : least == 0       ? "at most " + std::to_string(most)
                            : most == SIZE_MAX ? "at least " + std::to_string(least)
                                               : "from " + std::to_string(least) + " to " + std::to_string(most);
  return "must have " + count + (count.ends_with(" 1") || count == "1" ? " character" : " characters");
}

const char* enumerator_at(const shape& type, std::size_t index) noexcept {
  return static_cast<const char*>(type.enumerators) + (index * type.size);
}

std::string bound_of(const shape& type, std::uint64_t bits, double real_bound) {
  if (type.is == kind::real) return type.size == 4 ? printed(static_cast<float>(real_bound)) : printed(real_bound);
  return type.is == kind::signed_integer ? printed(static_cast<std::int64_t>(bits)) : printed(bits);
}

}  // namespace

bool is_number(std::string_view token) noexcept {
  take_sign(token, '-');
  const std::string_view whole = take_digits(token);
  if (whole.empty() || (whole.size() > 1 && whole.front() == '0')) return false;
  if (take_sign(token, '.') && take_digits(token).empty()) return false;
  if (take_sign(token, 'e') || take_sign(token, 'E')) {
    if (!take_sign(token, '+')) take_sign(token, '-');
    if (take_digits(token).empty()) return false;
  }
  return token.empty();
}

std::string read_number(const shape& type, std::string_view token, void* value) {
  if (type.is != kind::real) return read_integer(type, token, value);
  return type.size == sizeof(float) ? read_real<float>(type, token, value) : read_real<double>(type, token, value);
}

std::string read_string(const shape& type, std::string_view content, void* value) {
  if (type.is == kind::string) {
    const auto least = static_cast<std::uint64_t>(type.least);
    // A character has up to four bytes, so most strings need no counting.
    if (type.is_bounded && (content.size() > type.most || content.size() / 4 < least)) {
      const std::size_t length = count_characters(content);
      if (length < least || length > type.most) return about_length(least, type.most);
    }
    static_cast<std::string*>(value)->assign(content);
    return {};
  }
  if (type.is != kind::enumeration) return read_time(type, content, value);
  const auto found = std::ranges::find(type.names, content);
  if (found == type.names.end()) return expectation_of(type);
  std::memcpy(value, enumerator_at(type, static_cast<std::size_t>(found - type.names.begin())), type.size);
  return {};
}

std::string expectation_of(const shape& type) {
  std::string choices;
  switch (type.is) {
    case kind::null: return "must be null";
    case kind::boolean: return "must be true or false";
    case kind::signed_integer:
    case kind::unsigned_integer: return "must be an integer";
    case kind::real: return "must be a number";
    case kind::string: return "must be a string";
    case kind::time: return "must be a time, such as 2030-01-31T12:00:00Z";
    case kind::date: return "must be a date, such as 2030-01-31";
    case kind::array: return "must be an array";
    case kind::nullable:
    case kind::converted: return expectation_of(type.inner());
    case kind::enumeration:
      for (const std::string_view name : type.names) choices.append(choices.empty() ? "" : ", ").append(name);
      return "must be one of: " + choices;
    case kind::variant:
      for (const part& each : type.parts) {
        choices += choices.empty() ? expectation_of(each.type()) : ", or " + expectation_of(each.type());
      }
      return choices;
    default: return "must be an object";
  }
}

std::int64_t load_signed(const void* value, std::size_t size) noexcept {
  const std::size_t unused = 64 - (8 * size);
  return static_cast<std::int64_t>(load_unsigned(value, size) << unused) >> unused;
}

std::uint64_t load_unsigned(const void* value, std::size_t size) noexcept {
  switch (size) {
    case 1: return load<std::uint8_t>(value);
    case 2: return load<std::uint16_t>(value);
    case 4: return load<std::uint32_t>(value);
    default: return load<std::uint64_t>(value);
  }
}

void store_integer(std::uint64_t bits, void* value, std::size_t size) noexcept {
  switch (size) {
    case 1: return store(static_cast<std::uint8_t>(bits), value);
    case 2: return store(static_cast<std::uint16_t>(bits), value);
    case 4: return store(static_cast<std::uint32_t>(bits), value);
    default: return store(bits, value);
  }
}

std::string_view name_of_enumerator(const shape& type, const void* value) {
  const std::uint64_t bits = load_unsigned(value, type.size);
  for (std::size_t index = 0; index < type.names.size(); ++index) {
    if (load_unsigned(enumerator_at(type, index), type.size) == bits) return type.names[index];
  }
  throw exception(error_kind::argument, "write JSON",
                  "the value " + printed(load_signed(value, type.size)) + " of " + std::string(type.name) +
                      " has no name; reflect::describe must list the values of an enum that goes beyond -128 to 255");
}

std::string least_of(const shape& type) {
  return bound_of(type, static_cast<std::uint64_t>(type.least), type.least_real);
}

std::string most_of(const shape& type) { return bound_of(type, type.most, type.most_real); }

void require_length(std::string_view value, std::size_t least, std::size_t most) {
  if (!is_utf8(value)) throw exception(error_kind::argument, "api::text", "the string is not UTF-8");
  const std::size_t length = count_characters(value);
  if (length >= least && length <= most) return;
  throw exception(error_kind::argument, "api::text",
                  "the string " + about_length(least, most) + ", and has " + printed(length));
}

void refuse_out_of_bounds(long double value, long double least, long double most) {
  throw exception(error_kind::argument, "api::between",
                  printed(value) + " is not from " + printed(least) + " to " + printed(most));
}

}  // namespace xf::api::detail
