#include <xfuture/postgres/detail/values.hpp>

#include <libpq-fe.h>

#include <array>
#include <charconv>
#include <cmath>
#include <memory>
#include <new>

#include <xfuture/core/error.hpp>

namespace xf::postgres {
namespace {

constexpr std::uint32_t bytea_type = 17;
constexpr std::uint32_t bigint_type = 20;
constexpr std::uint32_t integer_type = 23;
constexpr std::uint32_t double_type = 701;
constexpr std::uint32_t box_array_type = 1020;
constexpr std::uint32_t numeric_type = 1700;

// Zero if no reader asks for it.
std::uint32_t element_type_of(std::uint32_t array_type) noexcept {
  switch (array_type) {
    case 1001: return bytea_type;
    case 1007: return integer_type;
    case 1016: return bigint_type;
    case 1022: return double_type;
    case 1231: return numeric_type;
    default: return 0;
  }
}

template <class Number>
Number parse_number(std::string_view text, std::string_view otherwise) {
  Number value{};
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (fault == std::errc::result_out_of_range) detail::refuse_value("it does not fit the type");
  if (fault != std::errc() || end != text.data() + text.size()) detail::refuse_value(otherwise);
  return value;
}

template <class Number>
void print_number(std::string& out, Number value) {
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

// A `float` holds a `double` if it prints as the same number, as 0.1 does.
template <class Real>
bool holds_every_digit(Real value, const detail::cell& from) {
  if (from.type == bigint_type || from.type == integer_type) {
    return value < Real{0x1p63} && static_cast<std::int64_t>(value) == parse_number<std::int64_t>(*from.text, "");
  }
  if (from.type != double_type || std::same_as<Real, double> || !std::isfinite(value)) return true;
  std::string printed;
  print_number(printed, value);
  const auto exact = parse_number<double>(*from.text, "");
  return value == exact || parse_number<double>(printed, "") == exact;
}

template <class Real>
Real parse_real(const detail::cell& from) {
  if (from.type == numeric_type) {
    detail::refuse_value("a numeric may lose digits: read it as postgres::numeric, or cast it to float8");
  }
  const Real value = parse_number<Real>(*from.text, "it is not a number");
  if (!holds_every_digit(value, from)) detail::refuse_value("it has more digits than the type can hold");
  return value;
}

void print_octet(std::string& out, std::uint8_t octet) {
  constexpr std::string_view digits = "0123456789abcdef";
  out += digits[octet >> 4];
  out += digits[octet & 15];
}

bool has_hyphen_before(std::size_t octet) noexcept { return octet == 4 || octet == 6 || octet == 8 || octet == 10; }

// Takes the element at the start of `rest`, which goes on to the array's closing brace.
std::optional<std::string> take_element(std::string_view& rest, char delimiter) {
  const bool is_nested = rest.starts_with('{');
  std::string text;
  bool quoted = false;
  int depth = 0;
  std::size_t at = 0;
  for (; at < rest.size(); ++at) {
    const char each = rest[at];
    if (!quoted && depth == 0 && (each == delimiter || each == '}')) break;
    if (each == '"') {
      quoted = !quoted;
    } else if (each == '\\' && at + 1 < rest.size()) {
      text += rest[++at];
    } else {
      if (!quoted) depth += static_cast<int>(each == '{') - static_cast<int>(each == '}');
      text += each;
    }
  }
  if (at == rest.size()) detail::refuse_value("it is not an array");
  const std::string_view whole = rest.substr(0, at);
  rest.remove_prefix(at + 1);
  if (whole == "NULL") return std::nullopt;
  return is_nested ? std::string(whole) : text;
}

// Only its form is checked, so a number too large for a `double` passes.
bool is_numeric(std::string_view text) noexcept {
  if (text == "NaN" || text == "Infinity" || text == "-Infinity") return true;
  if (text.empty() || text.find_first_not_of("0123456789.eE+-") != std::string_view::npos) return false;
  double rounded = 0;
  return std::from_chars(text.data(), text.data() + text.size(), rounded).ptr == text.data() + text.size();
}

}  // namespace

numeric numeric::parse(std::string_view text) {
  if (!is_numeric(text)) throw exception(error_kind::argument, "", "it is not a number");
  return {std::string(text)};
}

uuid uuid::parse(std::string_view text) {
  constexpr std::size_t length = 36;
  uuid parsed;
  bool sound = text.size() == length;
  const char* at = text.data();
  for (std::size_t index = 0; sound && index < parsed.octets.size(); ++index) {
    if (has_hyphen_before(index)) sound = *at++ == '-';
    sound = sound && std::from_chars(at, at + 2, parsed.octets[index], 16).ptr == at + 2;
    at += 2;
  }
  if (!sound) throw exception(error_kind::argument, "", "it is not a UUID");
  return parsed;
}

std::string uuid::text() const {
  std::string printed;
  for (std::size_t index = 0; index < octets.size(); ++index) {
    if (has_hyphen_before(index)) printed += '-';
    print_octet(printed, octets[index]);
  }
  return printed;
}

namespace detail {

void refuse_value(std::string_view why) { throw exception(error_kind::range, "", why); }

bool read_bool(std::string_view text) {
  if (text != "t" && text != "f") refuse_value("it is not a boolean");
  return text == "t";
}

std::int64_t read_signed(std::string_view text, std::int64_t least, std::int64_t most) {
  const auto value = parse_number<std::int64_t>(text, "it is not an integer");
  if (value < least || value > most) refuse_value("it does not fit the type");
  return value;
}

std::uint64_t read_unsigned(std::string_view text, std::uint64_t most) {
  const auto value = parse_number<std::uint64_t>(text, "it is not an integer without a sign");
  if (value > most) refuse_value("it does not fit the type");
  return value;
}

void read_real(const cell& from, float& into) { into = parse_real<float>(from); }
void read_real(const cell& from, double& into) { into = parse_real<double>(from); }

numeric read_numeric(std::string_view text) {
  if (!is_numeric(text)) refuse_value("it is not a number");
  return {std::string(text)};
}

std::string read_string(const cell& from) {
  std::string text(*from.text);
  if (from.type != bytea_type) return text;
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> data(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(text.c_str()), &size), PQfreemem);
  if (data == nullptr) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(data.get()), size};
}

std::vector<array_element> read_array(const cell& from, bool of_arrays) {
  std::string_view rest = *from.text;
  if (rest.starts_with('[')) rest.remove_prefix(rest.find('=') + 1);  // bounds that do not start at one
  if (!rest.starts_with('{')) refuse_value("it is not an array");
  rest.remove_prefix(1);
  if (rest == "}") return {};
  if (rest.starts_with('{') != of_arrays) refuse_value("the array has another number of dimensions");

  const std::uint32_t type = of_arrays ? from.type : element_type_of(from.type);
  std::vector<array_element> elements;
  while (!rest.empty()) elements.push_back({take_element(rest, from.type == box_array_type ? ';' : ','), type});
  return elements;
}

void write_number(std::string& out, std::int64_t value) { print_number(out, value); }
void write_number(std::string& out, std::uint64_t value) { print_number(out, value); }
void write_number(std::string& out, float value) { print_number(out, std::isnan(value) ? std::abs(value) : value); }
void write_number(std::string& out, double value) { print_number(out, std::isnan(value) ? std::abs(value) : value); }

void write_hex(std::string& out, std::string_view data) {
  out += "\\x";
  for (const char each : data) print_octet(out, static_cast<std::uint8_t>(each));
}

void write_quoted(std::string& out, std::string_view element) {
  out += '"';
  for (const char each : element) {
    if (each == '"' || each == '\\') out += '\\';
    out += each;
  }
  out += '"';
}

}  // namespace detail
}  // namespace xf::postgres
