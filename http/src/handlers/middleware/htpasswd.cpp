#include <xfuture/http/htpasswd.hpp>

#include <map>

#include "core/internal/utf8.hpp"
#include "http/src/content/text_file.hpp"
#include "http/src/handlers/middleware/password_hash.hpp"
#include "http/src/message/ascii.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

constexpr std::string_view htpasswd_advice = ": set it again with htpasswd -B";

bool is_printable_utf8(std::string_view text) noexcept {
  while (!text.empty()) {
    const std::size_t size = xf::detail::first_character_size(text);
    if (size == 0 || static_cast<unsigned char>(text.front()) < ' ' || text.front() == 0x7f) return false;
    text.remove_prefix(size);
  }
  return true;
}

// Empty if it is a hash that can be verified.
std::string fault_of_hash(std::string_view hash, std::string_view after) {
  const auto is_hex = [](char c) { return detail::hex_value(c) >= 0; };
  const std::string scheme = detail::hash_scheme_of(hash);
  std::string kind;
  if (hash.empty()) return "is empty";
  if (hash.starts_with("{SHA}") || hash.starts_with("{SSHA}")) {
    kind = "is a " + scheme + " hash of SHA-1, which is too weak";
  } else if (scheme.ends_with(" crypt")) {
    kind = "is a " + scheme + " hash, which is too weak";
  } else if (hash.starts_with("{PLAIN}")) {
    kind = "is in plain text";
  } else if (scheme.empty() && after.size() == 32 && std::ranges::all_of(after, is_hex)) {
    kind = "is an MD5 digest of htdigest, which is not for Basic authentication";
  } else if (scheme.empty()) {
    kind = hash.size() == 13 ? "is in plain text or a DES crypt hash, which is too weak" : "is in plain text";
  }
  if (!kind.empty()) return kind.append(htpasswd_advice);
  try {
    static_cast<void>(detail::password_hash(std::string(hash)));
    return {};
  } catch (const exception& refusal) {
    return "is refused: " + std::string(refusal.what());
  }
}

}  // namespace

std::vector<credential> parse_htpasswd(std::string_view text) {
  detail::require_option(text.find('\0') == std::string_view::npos, "",
                         "it holds NUL bytes, as UTF-16 does: save it as UTF-8");
  std::vector<credential> users;
  std::map<std::string_view, std::pair<std::size_t, std::string_view>> seen;  // the line and the hash of each name
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = detail::take_line_of_file(text);
    if (line.empty() || line.starts_with('#')) continue;
    const auto require = [&](bool condition, std::string_view fault) {
      detail::require_option(condition, "line " + std::to_string(number), fault);
    };
    require(line.find(':') != std::string_view::npos, "it has no colon: a line is name:hash, or a comment after #");
    const std::string_view name = detail::trim(detail::take_until(line, ':'));
    const std::string_view hash = detail::trim(detail::take_until(line, ':'));
    require(!name.empty(), "the name is empty");
    require(is_printable_utf8(name), "the name has a control character, or is not in UTF-8 as browsers send it");
    const std::string fault = fault_of_hash(hash, line);
    require(fault.empty(), std::string("the password of ").append(name).append(" ").append(fault));

    // Other servers take the first, while whoever appended the second meant that.
    const auto [first, is_new] = seen.try_emplace(name, number, hash);
    require(first->second.second == hash,
            std::string(name) + " has another password on line " + std::to_string(first->second.first));
    if (is_new) users.push_back({std::string(name), std::string(hash)});
  }
  return users;
}

}  // namespace xf::http
