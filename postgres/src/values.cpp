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
constexpr std::uint32_t bytea_array_type = 1001;
constexpr std::uint32_t numeric_type = 1700;
constexpr std::uint32_t numeric_array_type = 1231;

template <class Number>
Number parse_number(std::string_view text, std::string_view otherwise) {
  Number value{};
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (fault == std::errc::result_out_of_range) detail::refuse_value("it does not fit the type");
  if (fault != std::errc() || end != text.data() + text.size()) detail::refuse_value(otherwise);
  return value;
}

template <class Real>
Real parse_real(const detail::cell& from) {
  if (from.type == numeric_type) {
    detail::refuse_value("a numeric may lose digits: read it as postgres::numeric, or cast it to float8");
  }
  return parse_number<Real>(*from.text, "it is not a number");
}

template <class Number>
void print_number(std::string& out, Number value) {
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

void print_octet(std::string& out, std::uint8_t octet) {
  constexpr std::string_view digits = "0123456789abcdef";
  out += digits[octet >> 4];
  out += digits[octet & 15];
}

bool has_hyphen_before(std::size_t octet) noexcept { return octet == 4 || octet == 6 || octet == 8 || octet == 10; }

// Takes the element at the start of `rest`, which goes on to the array's closing brace.
std::optional<std::string> take_element(std::string_view& rest) {
  const bool is_nested = rest.starts_with('{');
  std::string text;
  bool quoted = false;
  int depth = 0;
  std::size_t at = 0;
  for (; at < rest.size(); ++at) {
    const char each = rest[at];
    if (!quoted && depth == 0 && (each == ',' || each == '}')) break;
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

}  // namespace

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

  std::uint32_t type = of_arrays ? from.type : 0;
  if (!of_arrays && from.type == bytea_array_type) type = bytea_type;
  if (!of_arrays && from.type == numeric_array_type) type = numeric_type;
  std::vector<array_element> elements;
  while (!rest.empty()) elements.push_back({take_element(rest), type});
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
