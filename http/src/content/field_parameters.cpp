#include "http/src/content/field_parameters.hpp"

#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t most_field_parameters = 16;

// Any other backslash stays, as in a Windows path.
std::optional<std::string> take_quoted(std::string_view& rest, bool has_escapes) {
  std::string text;
  for (std::size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == '"') {
      rest.remove_prefix(at + 1);
      return text;
    }
    if (const std::string_view pair = rest.substr(at, 2); has_escapes && (pair == "\\\"" || pair == "\\\\")) ++at;
    text += rest[at];
  }
  return std::nullopt;
}

}  // namespace

bool is_of_kind(std::string_view value, std::string_view kind) noexcept {
  return equals_ignoring_case(trim(take_until(value, ';')), kind);
}

std::string with_parameter(std::string_view value, std::string_view name, std::string_view text) {
  std::string changed;
  while (!value.empty()) {
    std::string_view rest = value.substr(std::min(value.find_first_of("\";"), value.size()));
    if (rest.starts_with('"')) take_quoted(rest, true);
    take_until(rest, ';');
    std::string_view part = value.substr(0, value.size() - rest.size());
    value = rest;
    if (part.ends_with(';')) part.remove_suffix(1);
    const std::string_view key = trim(part.substr(0, part.find('=')));
    if (!key.empty() && !equals_ignoring_case(key, name)) changed.append(part).append(";");
  }
  const std::string_view quote = is_token(text) ? "" : "\"";
  return changed.append(" ").append(name).append("=").append(quote).append(text).append(quote);
}

// Browsers do not escape a backslash and many libraries do, which shows when one comes before the closing quote.
std::optional<field_parameters> field_parameters::parse(std::string_view value) {
  take_until(value, ';');
  for (const backslash rule : {backslash::escapes, backslash::literal}) {
    if (field_parameters parsed; parsed.read(value, rule)) return parsed;
  }
  return std::nullopt;
}

bool field_parameters::read(std::string_view rest, backslash rule) {
  while (!rest.empty()) {
    const std::size_t end = rest.find_first_of("=;");
    if (end == std::string_view::npos || rest[end] == ';') {
      take_until(rest, ';');
      continue;
    }
    const std::string_view name = trim(take_until(rest, '='));
    rest = trim(rest);
    std::optional<std::string> text;
    if (rest.starts_with('"')) {
      text = take_quoted(rest, rule == backslash::escapes);
      if (!text || !trim(take_until(rest, ';')).empty()) return false;
    } else {
      text = trim(take_until(rest, ';'));
    }
    if (pairs_.size() == most_field_parameters || find(name)) return false;
    pairs_.emplace_back(name, std::move(*text));
  }
  return true;
}

std::optional<std::string> field_parameters::find(std::string_view name) const {
  for (const auto& [key, text] : pairs_) {
    if (equals_ignoring_case(key, name)) return text;
  }
  return std::nullopt;
}

}  // namespace xf::http::detail
