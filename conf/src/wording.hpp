#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/error.hpp>

namespace xf::conf::detail {

/// Throws "`file`: `place`: `reason`", on one line whatever the parts hold. `place` may be empty.
[[noreturn]] void refuse(std::string_view file, std::string_view place, std::string_view reason,
                         error_kind kind = error_kind::argument);

/// The place of a member, such as "routes[2].respond", and of an item, such as "routes[2]".
std::string place_of(std::string_view parent, std::string_view key);
std::string place_of(std::string_view parent, std::size_t index);

/// The start of `text`, with "..." if there is more.
std::string shortened(std::string_view text);
/// Shortened too, and without a password.
std::string in_quotes(std::string_view text);
/// With "***" for the user and password of a URL or of "user:password@host", and for what follows "password=".
std::string without_password(std::string_view text);

/// Why `text` would not equal what a client sends for the same letters, as a phrase such as "is not UTF-8". Else empty.
std::string_view hidden_difference(std::string_view text);

/// "a, b and c", with `last_joint` before the last.
std::string listed(const std::vector<std::string_view>& words, std::string_view last_joint);

/// The word that `typed` is closest to, if one or two slips explain the difference. Case and separators do not count.
std::optional<std::string_view> near_miss(std::string_view typed, const std::vector<std::string_view>& words);

}  // namespace xf::conf::detail
