#include "postgres/src/leftovers.hpp"

#include <algorithm>
#include <initializer_list>

namespace xf::postgres::detail {
namespace {

constexpr char in_lower_case(char c) noexcept { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

constexpr bool is_in_a_word(char c) noexcept {
  return (in_lower_case(c) >= 'a' && in_lower_case(c) <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

// Takes a word, or one other character that is no space. It is empty at the end.
std::string_view take_token(std::string_view& sql) noexcept {
  while (!sql.empty() && static_cast<unsigned char>(sql.front()) <= ' ') sql.remove_prefix(1);
  const auto size = static_cast<std::size_t>(std::ranges::find_if_not(sql, is_in_a_word) - sql.begin());
  const std::string_view taken = sql.substr(0, std::max<std::size_t>(size, 1));
  sql.remove_prefix(taken.size());
  return taken;
}

std::string_view after_comments(std::string_view sql) noexcept {
  for (;;) {
    while (!sql.empty() && static_cast<unsigned char>(sql.front()) <= ' ') sql.remove_prefix(1);
    if (!sql.starts_with("--") && !sql.starts_with("/*")) return sql;
    const std::string_view end = sql.starts_with("--") ? "\n" : "*/";
    const std::size_t found = sql.find(end, 2);
    if (found == std::string_view::npos) return {};
    sql.remove_prefix(found + end.size());
  }
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> wanted) noexcept {
  return std::ranges::any_of(wanted,
                             [&](std::string_view each) { return std::ranges::equal(word, each, {}, in_lower_case); });
}

bool takes_session_lock(std::string_view function) noexcept {
  return is_among(
      function, {"pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock", "pg_try_advisory_lock_shared"});
}

// `rest` follows the name `set_config`, whose last argument says whether the setting ends with the transaction.
bool is_local_setting(std::string_view rest) noexcept {
  if (take_token(rest) != "(") return false;
  bool is_quoted = false;
  bool ends_with_true = false;
  std::string_view previous;
  for (int depth = 1; !rest.empty();) {
    const std::string_view next = take_token(rest);
    if (next == "'") is_quoted = !is_quoted;
    if (!is_quoted && next == "(") ++depth;
    if (!is_quoted && next == ")" && --depth == 0) return ends_with_true;
    ends_with_true = previous == "," && is_among(next, {"true"});
    previous = next;
  }
  return false;
}

// Elsewhere "temp" is a name, as in `INSERT INTO temp`.
bool makes_temporary(std::string_view earlier, std::string_view previous, std::string_view word) noexcept {
  if (!is_among(word, {"temp", "temporary"})) return false;
  return is_among(previous, {"create", "replace", "local", "global"}) ||
         (is_among(previous, {"into"}) && !is_among(earlier, {"insert", "merge"}));
}

}  // namespace

bool may_leave_state(std::string_view sql) noexcept {
  std::size_t temporaries = 0;
  std::string_view earlier;
  std::string_view previous;
  for (std::string_view word = take_token(sql); !word.empty(); word = take_token(sql)) {
    if (takes_session_lock(word) || is_among(word, {"pg_temp"})) return true;
    if (is_among(word, {"set_config"}) && !is_local_setting(sql)) return true;
    if (is_among(word, {"for"}) && is_among(previous, {"hold"}) && is_among(earlier, {"with"})) return true;
    if (makes_temporary(earlier, previous, word)) ++temporaries;
    if (temporaries != 0 && is_among(word, {"drop"}) && is_among(previous, {"commit"})) --temporaries;
    earlier = previous;
    previous = word;
  }
  return temporaries != 0;
}

bool only_takes_session_lock(std::string_view sql) noexcept {
  sql = after_comments(sql);
  if (!is_among(take_token(sql), {"select"})) return false;
  std::string_view function = take_token(sql);
  if (is_among(function, {"pg_catalog"}) && take_token(sql) == ".") function = take_token(sql);
  if (!takes_session_lock(function)) return false;
  for (std::string_view word = take_token(sql); !word.empty(); word = take_token(sql)) {
    if (is_among(word, {"pg_advisory_unlock", "pg_advisory_unlock_shared", "pg_advisory_unlock_all"})) return false;
  }
  return true;
}

std::size_t count_local_settings(std::string_view sql) noexcept {
  std::size_t count = 0;
  // A name such as `local.tenant` begins with the same word.
  while (is_among(take_token(sql), {"set"}) && is_among(take_token(sql), {"local", "transaction"})) {
    if (is_among(take_token(sql), {".", "$"})) break;
    ++count;
    const std::size_t end = sql.find(';');
    if (end == std::string_view::npos) break;
    sql.remove_prefix(end + 1);
  }
  return count;
}

}  // namespace xf::postgres::detail
