#include "conf/src/setting.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include <xfuture/core/log.hpp>

#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

struct unit {
  std::string_view name;
  double factor;
};

constexpr std::array<unit, 4> byte_units = {{{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}}};
constexpr std::array<unit, 4> nanosecond_units = {{{"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}}};
constexpr double longest_duration = 8760 * 3600e9;

// Reads "1.5s" or "8 MiB", as a multiple of the smallest unit.
std::optional<double> quantity(const node& value, std::span<const unit> units) {
  if (value.kind != node::type::string) return std::nullopt;
  const char* const end = value.text.data() + value.text.size();
  double count = 0;
  const auto [after, fault] = std::from_chars(value.text.data(), end, count, std::chars_format::fixed);
  std::string_view name(after, end);
  if (name.starts_with(' ')) name.remove_prefix(1);
  const auto found = std::ranges::find(units, name, &unit::name);
  if (fault != std::errc() || found == units.end()) return std::nullopt;
  return std::round(count * found->factor);
}

bool is_whole_between(double number, double least, double most) {
  return number >= least && number <= most && number == std::floor(number);
}

std::string describe(const node& value, bool is_secret) {
  switch (value.kind) {
    case node::type::object: return "an object";
    case node::type::list: return "a list";
    case node::type::string: return is_secret ? "a string" : "the string " + in_quotes(value.text);
    case node::type::number: return is_secret ? "a number" : shortened(value.text);
    default: return value.text;
  }
}

// The libraries quote what they refuse, and do not know what else it may hold.
void hide_passwords(const node& value, std::string& message) {
  for (const node& child : value.children) hide_passwords(child, message);
  const std::string shown = without_password(value.text);
  if (shown == value.text) return;
  for (std::size_t at = 0; (at = message.find(value.text, at)) != std::string::npos; at += shown.size()) {
    message.replace(at, value.text.size(), shown);
  }
}

std::string fingerprint(const node& value) {
  std::vector<std::string> parts;
  parts.reserve(value.children.size());
  for (const node& child : value.children) parts.push_back(fingerprint(child));
  if (value.kind == node::type::object) std::ranges::sort(parts);
  std::string whole =
      std::to_string(value.key.size()) + ':' + value.key + std::to_string(value.text.size()) + ':' + value.text;
  for (const std::string& part : parts) whole += part;
  return whole + ';';
}

}  // namespace

void setting::refuse(std::string_view reason, error_kind kind) const {
  std::string shown(reason);
  hide_passwords(*value_, shown);
  detail::refuse(file_, place_, shown, kind);
}

void setting::warn(std::string_view reason) const {
  log(log_level::warning, file_, std::string(place_).append(": ").append(reason));
}

setting setting::as_secret() const {
  setting secret = *this;
  secret.is_secret_ = true;
  return secret;
}

void setting::expected(std::string_view wanted) const {
  refuse("expected " + std::string(wanted) + ", but found " + describe(*value_, is_secret_));
}

const node& setting::object() const {
  if (!is(node::type::object)) expected("an object");
  return *value_;
}

setting setting::member(const node& child) const { return {file_, child, place_of(place_, child.key)}; }

void setting::allow_only(const std::vector<std::string_view>& keys) const {
  for (const node& child : object().children) {
    if (std::ranges::count(keys, child.key) != 0) continue;
    const std::optional<std::string_view> meant = near_miss(child.key, keys);
    if (meant) member(child).refuse("unknown key; did you mean " + in_quotes(*meant) + '?');
    member(child).refuse("unknown key; expected " + (keys.empty() ? "none" : listed(keys, " or ")));
  }
}

std::optional<setting> setting::find(std::string_view key) const {
  for (const node& child : object().children) {
    if (child.key == key) return member(child);
  }
  return std::nullopt;
}

setting setting::require(std::string_view key) const {
  std::optional<setting> found = find(key);
  if (!found) refuse("the key " + in_quotes(key) + " is missing");
  return std::move(*found);
}

setting setting::only_one_of(const std::vector<std::string_view>& keys) const {
  std::vector<setting> found = members();
  std::erase_if(found, [&](const setting& each) { return std::ranges::count(keys, each.key()) == 0; });
  if (found.empty()) refuse("give one of " + listed(keys, " or "));
  if (found.size() > 1) refuse("give " + found[0].key() + " or " + found[1].key() + ", and not both");
  return found.front();
}

std::vector<setting> setting::members() const {
  std::vector<setting> all;
  for (const node& child : object().children) all.push_back(member(child));
  return all;
}

std::vector<setting> setting::items() const {
  if (!is(node::type::list)) expected("a list");
  std::vector<setting> all;
  all.reserve(value_->children.size());
  for (const node& child : value_->children) all.emplace_back(file_, child, place_of(place_, all.size()));
  return all;
}

std::vector<setting> setting::one_or_more_items() const {
  std::vector<setting> all = items();
  if (all.empty()) refuse("there must be at least one");
  return all;
}

std::vector<setting> setting::as_items() const { return is(node::type::list) ? items() : std::vector{*this}; }

bool setting::boolean() const {
  if (!is(node::type::literal) || value_->text == "null") expected("true or false");
  return value_->text == "true";
}

const std::string& setting::text() const {
  if (!is(node::type::string)) expected("a string");
  return value_->text;
}

std::vector<std::string> setting::texts() const {
  std::vector<std::string> all;
  for (const setting& item : items()) all.push_back(item.text());
  return all;
}

const std::string& setting::choice(const std::vector<std::string_view>& words) const {
  if (!is(node::type::string) || std::ranges::count(words, value_->text) == 0) {
    std::vector<std::string> quoted(words.size());
    std::ranges::transform(words, quoted.begin(), in_quotes);
    expected(listed({quoted.begin(), quoted.end()}, " or "));
  }
  return value_->text;
}

std::string setting::resolve(std::string_view path) const {
  if (path.empty() || path.find('\0') != std::string_view::npos) expected("a path");
  // The error of opening it would print a private key.
  if (path.find("-----BEGIN ") != std::string_view::npos) refuse("expected a file's path, but found PEM text");
  const std::string_view folder = path.starts_with('/') ? "" : file_.substr(0, file_.rfind('/') + 1);
  return std::string(folder).append(path);
}

std::uint64_t setting::whole_number(std::uint64_t least, std::uint64_t most) const {
  if (!is(node::type::number) ||
      !is_whole_between(value_->number, static_cast<double>(least), static_cast<double>(most))) {
    expected("a whole number from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return static_cast<std::uint64_t>(value_->number);
}

double setting::share() const {
  if (!is(node::type::number) || value_->number < 0 || value_->number > 1) expected("a number from 0 to 1");
  return value_->number;
}

std::uint64_t setting::size(std::uint64_t most) const {
  const std::optional<double> count = is(node::type::number) ? value_->number : quantity(*value_, byte_units);
  if (!count) expected(R"(a number of bytes, or a size in B, KiB, MiB or GiB such as "8MiB")");
  if (!is_whole_between(*count, 1, static_cast<double>(most))) {
    expected("a whole number of bytes from 1 to " + std::to_string(most));
  }
  return static_cast<std::uint64_t>(*count);
}

clock::duration setting::duration() const {
  const std::optional<double> nanoseconds = quantity(*value_, nanosecond_units);
  if (!nanoseconds) expected(R"(a time in ms, s, m or h such as "30s")");
  if (!is_whole_between(*nanoseconds, 0, longest_duration)) expected("a time that is not negative, of 8760h at most");
  return clock::duration(static_cast<clock::rep>(*nanoseconds));
}

clock::duration setting::positive_duration() const {
  const clock::duration time = duration();
  if (time == clock::duration::zero()) expected("a time above zero");
  return time;
}

std::string setting::fingerprint_of(std::string_view key) const {
  const std::optional<setting> found = find(key);
  return found ? fingerprint(*found->value_) : "";
}

}  // namespace xf::conf::detail
